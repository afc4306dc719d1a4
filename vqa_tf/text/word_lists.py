"""Lists of words or phrases, as people save them."""

import re
from pathlib import Path

from vqa_tf.errors import UserError
from vqa_tf.files import read_json, read_text
from vqa_tf.text.tokenizer import tokenize
from vqa_tf.text.vocabulary import SPECIAL_WORDS


def read_phrases(path: Path) -> list[str]:
    """A JSON list, or entries on lines or between commas, semicolons or tabs. `#` starts a comment."""
    if path.name.lower().removesuffix(".gz").endswith(".json"):
        entries = read_json(path)
        if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
            raise UserError(f"{path} must hold a list of words.")
    else:
        entries = re.split(r"[\r\n,;\t]", re.sub(r"#[^\r\n]*", "", read_text(path)))
    phrases = [" ".join(tokenize(entry)) for entry in entries if entry not in SPECIAL_WORDS]
    if not any(phrases):
        raise UserError(f"{path} holds no words; write one on each line.")
    return list(dict.fromkeys(filter(None, phrases)))


def read_words(path: Path) -> list[str]:
    return list(dict.fromkeys(word for phrase in read_phrases(path) for word in phrase.split()))


def general_list(name: str) -> list[str]:
    """The everyday `words`, or the `things` that may also be answers, which every grounded model knows."""
    return read_phrases(Path(__file__).with_name(f"general_{name}.txt"))
