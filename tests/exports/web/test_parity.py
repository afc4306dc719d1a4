"""The module's own arithmetic, run in Node.js beside Python's."""

import base64
import json
import subprocess
from importlib import resources
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.exports.web.helpers import program
from vqa_tf.data.images import Preprocessing
from vqa_tf.text.long_questions import asking_part
from vqa_tf.text.tokenizer import HAN, SEPARATORS, Tokenizer, tokenize

MODULE = Path(str(resources.files("vqa_tf.exports.web") / "module")).as_uri()
SCRIPT = f"""
import {{ createInterface }} from "node:readline";
import {{ resize }} from "{MODULE}/pixels.js";
import {{ askingPart, tokenizer }} from "{MODULE}/questions.js";
const functions = {{
  split: (rule, texts) => texts.map(tokenizer(rule)),
  cut: (rule, text, words) => askingPart(text, tokenizer(rule), words),
  resize: (strips, ...sizes) => resize(strips.map((strip) => Uint8Array.fromBase64(strip)), ...sizes).toBase64(),
}};
for await (const line of createInterface(process.stdin)) {{
  const [name, ...values] = JSON.parse(line);
  console.log(JSON.stringify(functions[name](...values)));
}}
"""
RULE = {"separators": SEPARATORS, "singles": HAN}

# A letter that Python's Unicode lacks may have a case in a newer one, where U+0295 has also lost its own.
CHARACTERS = st.characters(exclude_categories=["Cn", "Cs"], exclude_characters="\u0295")
AWKWARD = st.sampled_from("Σσςİıẞßǅ '.Aa\u0301\u0307\u0345\u00ad\u1100\u1161\u212b\uf900\U0002f800\U0001f600\ud800")
PIECES = 'Hi| how are you|?|. |!|, and |; | - |\n|what| which dog| is there| is| the red| a cat|Thanks| Can you help|")'


@pytest.fixture(scope="module")
def javascript():
    command = [program("node"), "--input-type=module", "--eval", SCRIPT]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as node:

        def call(*values):
            node.stdin.write(json.dumps(values).encode() + b"\n")
            node.stdin.flush()
            return json.loads(node.stdout.readline())

        yield call


@settings(max_examples=400)
@given(st.lists(CHARACTERS | AWKWARD, max_size=30).map("".join))
@example("ΟΔΟΣ İstanbul's cafe\u0301 中文ab")
def test_any_text_is_split_into_the_same_words(javascript, text):
    assert javascript("split", RULE, [text]) == [tokenize(text)]


def test_the_ranges_come_from_the_manifest(javascript):
    rule, text = {"separators": [[ord("x"), ord("z")]], "singles": [[ord("]"), ord("^")]]}, "A bYc]^-d"
    assert javascript("split", rule, [text]) == [Tokenizer(**rule)(text)] == [["a b", "c", "]", "^", "-d"]]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES.split("|")), min_size=6, max_size=20).map("".join), st.integers(3, 8))
def test_a_long_question_is_cut_to_the_same_part(javascript, text, words):
    assert javascript("cut", RULE, text, words) == asking_part(text, lambda part: len(tokenize(part)) <= words)


@given(st.integers(1, 400), st.integers(1, 400), st.sampled_from([7, 32, 224]))
@example(640, 480, 224)
@example(480, 640, 299)
@example(224, 224, 224)
@example(100, 168, 32)
@example(100, 169, 32)
def test_a_photo_is_resized_to_the_very_values_that_pillow_gives(javascript, width, height, size):
    rgba = np.random.default_rng(width).integers(0, 256, (height, width, 4), np.uint8)
    strips = [base64.b64encode(rgba[top : top + 150].tobytes()).decode() for top in range(0, height, 150)]
    ours = np.frombuffer(base64.b64decode(javascript("resize", strips, width, height, size)), np.uint8)
    np.testing.assert_array_equal(ours.reshape(size, size, 3), Preprocessing(size)(Image.fromarray(rgba[..., :3])))
