"""BLIP with toy-sized random weights, against a plain NumPy forward pass."""

import itertools
import string
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import safetensors.numpy
from tokenizers.implementations import BertWordPieceTokenizer

import vqa_tf
from tests.toy_blip import END, SIZE, START, TENSORS, VOCABULARY, WORDS, ids, plain_logits, plain_probability
from vqa_tf.answering import blip_runtime
from vqa_tf.answering.answerer import Query
from vqa_tf.answering.blip import MAX_ANSWER_TOKENS, AnswerSearch, Blip, join_word_pieces, unsmoothed_log_softmax
from vqa_tf.backbones import blip as port
from vqa_tf.backbones.catalogue import PretrainedWeights
from vqa_tf.core.errors import UserError
from vqa_tf.data.images import generated_picture

QUESTIONS = ["what is this?", "how many cats are there?", "color", "is the dog red. is the cat blue. " * 3]


@dataclass(frozen=True)
class LocalWeights(PretrainedWeights):
    def file(self, name):
        return Path(self.repository, name)


@pytest.fixture(scope="module")
def weights(tmp_path_factory, private_cache):
    folder = tmp_path_factory.mktemp("blip")
    safetensors.numpy.save_file(TENSORS, folder / "model.safetensors")
    BertWordPieceTokenizer({piece: id for id, piece in enumerate(VOCABULARY)}).save(str(folder / "tokenizer.json"))
    return LocalWeights(str(folder), "toy")


def converted_here(weights, precision):
    """Convert in this process, which saves importing TensorFlow three times."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blip_runtime, "_convert", lambda source, *options: port.convert(source.tensor_file(), *options))
        return Blip(SIZE, precision, weights)


@pytest.fixture(scope="module")
def exact(weights):
    return converted_here(weights, "float32")


@pytest.fixture(scope="module")
def model(weights):
    return converted_here(weights, "int8")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for seed in range(2):
        generated_picture(seed, 48).save(folder / f"{seed}.png")
    return sorted(folder.iterdir())


def test_greedy_answers_and_scores_equal_the_plain_path(exact, photos):
    pairs = list(itertools.product(["what is this ?", "how many are there", "color"], photos))
    rankings = exact.answer([Query(photo, question) for question, photo in pairs], 1)
    for (question, photo), ranking in zip(pairs, rankings, strict=True):
        answer = []
        while True:
            allowed = [*range(5, START), *([END] if answer else [])]
            if (token := allowed[plain_logits(photo, question, answer)[-1, allowed].argmax()]) == END:
                break
            answer.append(token)
        [best] = ranking.candidates
        assert best.answer == join_word_pieces([VOCABULARY[token] for token in answer])
        assert best.score == pytest.approx(plain_probability(photo, question, answer), rel=2e-3)


def test_choices_share_the_probability_that_each_is_written(exact, photos):
    choices = ("Red", "red cat", "red dog", "two blue dog")
    expected = np.array([plain_probability(photos[0], "what is this", ids(choice.lower())) for choice in choices])
    [ranking] = exact.answer([Query(photos[0], "What is this", choices)], 4)
    assert [candidate.answer for candidate in ranking.candidates] == [choices[i] for i in np.argsort(-expected)]
    assert [candidate.score for candidate in ranking.candidates] == pytest.approx(
        sorted(expected / expected.sum(), reverse=True), rel=2e-3
    )


def test_choices_that_cannot_be_written_are_left_out(model, photos):
    queries = [Query(photos[0], "what", ("cat", "猫", "dog " * 100)), Query(photos[0], "what", ("猫",))]
    some, none = model.answer(queries, 5)
    assert [candidate.answer for candidate in some.candidates] == ["cat"]
    assert some.candidates[0].score < 1
    assert (some.unscored, none.unscored, none.candidates) == (["猫", "dog " * 100], ["猫"], [])


def assert_same_but_for_rounding(first, second):
    """Some processors' matrix kernels round a row by its place in the batch."""
    assert [each.answer for each in first.candidates] == [each.answer for each in second.candidates]
    np.testing.assert_allclose(*([each.score for each in ranking.candidates] for ranking in (first, second)), rtol=1e-2)


def test_no_answer_depends_on_the_other_questions(model, photos):
    many = tuple(map(" ".join, itertools.product(WORDS[:12], repeat=2)))  # more than one call of the decoder holds
    queries = [
        Query(photo, question, choices)
        for question, choices, photo in itertools.product(QUESTIONS * 2, [(), ("yes", "no"), many], photos)
    ]
    together = model.answer(queries, 3)
    assert len({ranking.candidates[0].score for ranking in together}) >= len(queries) // 2
    for ranking, query in zip(together, queries, strict=True):
        assert_same_but_for_rounding(ranking, model.answer([query], 3)[0])


def test_a_larger_top_only_adds_answers(model, photos):
    for question in QUESTIONS:
        one, three, eight = (model.answer([Query(photos[0], question)], top)[0].candidates for top in (1, 3, 8))
        assert (len(three), one, three) == (3, eight[:1], eight[:3])
        assert [each.score for each in eight] == sorted((each.score for each in eight), reverse=True)


def test_a_photo_is_encoded_once_until_it_changes(model, photos, monkeypatch):
    encoded, encode, photo = [], model._runtime.encode_photo, Path("photo.png")
    monkeypatch.setattr(model._runtime, "encode_photo", lambda pixels: encoded.append(1) or encode(pixels))
    generated_picture(5, 48).save(photo)
    [before, *_] = model.answer([Query(photo, question) for question in QUESTIONS * 5], 1)
    assert model.answer([Query(photo.read_bytes(), QUESTIONS[0])], 1) == [before]
    assert len(encoded) == 1
    generated_picture(6, 48).save(photo)
    assert model.answer([Query(photo, QUESTIONS[0])], 1) != [before]


@pytest.mark.parametrize(
    ("question", "read"),
    [
        ("the cat is red. " * 60 + "how many are there? " + "the dog is blue. " * 55, "how many are there?"),
        ("the cat is red. " * 100 + "the dog is blue", "the dog is blue"),
        ("cat " * 500, " ".join(["cat"] * 33)),
        ("?" * 2000, "?" * 33),
    ],
    ids=["question", "last sentence", "one sentence", "no words"],
)
def test_a_long_question_is_shortened_and_the_user_is_told(model, photos, question, read):
    long, short = model.answer([Query(photos[0], question), Query(photos[0], read)], 2)
    assert_same_but_for_rounding(long, short)
    assert long.note.endswith(f"read as {read!r}") and not short.note


def test_ask_names_the_words_that_cannot_be_read(model, photos):
    [reply] = vqa_tf.ask(photos[0], "What is 猫 [SEP]?", model)
    assert reply.unknown_words == ["猫", "SEP"]


def test_position_embeddings_are_resized_as_in_pytorch():
    table = np.float32([7, *np.arange(9) ** 2])[:, None]  # the class token, then a 3 x 3 grid
    assert port._resize_positions(table, 3).tolist() == table.tolist()
    # From torch.nn.functional.interpolate(grid, size=(2, 2), mode="bicubic").
    assert port._resize_positions(table, 2).ravel() == pytest.approx([7, 1.4308, 6.5224, 32.3974, 53.1808], abs=1e-3)


def searched(top, table):
    """Search answers of the letters a, b and c. `table` gives the probabilities of those and of the end."""
    search = AnswerSearch(top, 3, lambda tokens: "".join(string.ascii_lowercase[token] for token in tokens))
    while prefixes := search.next_prefixes():
        for prefix in prefixes:
            search.extend(prefix, np.log(np.array(table(prefix)) + 1e-30))
    return [(candidate.answer, round(candidate.score, 4)) for candidate in search.candidates()]


def test_the_search_finds_the_most_probable_runners_up():
    table = {(): [0.5, 0.3, 0.1, 0.1], (0,): [0, 0.3, 0, 0.7], (1,): [0, 0, 0.9, 0.1]}
    found = searched(9, lambda prefix: table.get(prefix, [0, 0, 0, 1]))
    assert found == [("a", 0.35), ("bc", 0.27), ("ab", 0.15), ("c", 0.1), ("b", 0.03)]


def test_a_runner_up_never_outscores_the_greedy_answer():
    table = {(): [0.6, 0.4, 0, 0], (0,): [0, 0.25, 0.25, 0.5]}
    assert searched(2, lambda prefix: table.get(prefix, [0, 0, 0, 1])) == [("a", 0.3), ("b", 0.3)]


def test_an_endless_answer_is_cut():
    assert searched(3, lambda prefix: [1, 0, 0, 0]) == [("a" * MAX_ANSWER_TOKENS, 1)]


def test_label_smoothing_is_undone():
    true = np.zeros(30_000)
    true[:2] = 0.75, 0.25
    assert np.exp(unsmoothed_log_softmax(np.log(0.9 * true + 0.1 / len(true))))[:2] == pytest.approx(true[:2], 1e-3)
    assert np.exp(unsmoothed_log_softmax(np.log(true + 1e-30)))[:2] == pytest.approx(true[:2])


@pytest.mark.parametrize(
    ("pieces", "text"),
    [
        ("t - shirt", "t-shirt"),
        ("10 : 30", "10:30"),
        ("$ 1 , 000 . 50", "$1,000.50"),
        ("red , white , and blue", "red, white, and blue"),
        ("fr ##is ##bee ##s", "frisbees"),
        ("man ' s", "man's"),
        ("3 o ' clock", "3 o'clock"),
        ("boys ' room", "boys' room"),
        ("st . louis", "st. louis"),
        ("black / white ( 50 % )", "black/white (50%)"),
    ],
)
def test_word_pieces_are_joined_as_a_person_writes(pieces, text):
    assert join_word_pieces(pieces.split()) == text


def test_the_large_download_waits_for_a_good_photo_and_is_announced_and_explained(weights, data, monkeypatch, capsys):
    def download(repository, name, **options):
        if name == "model.safetensors":
            raise ConnectionError
        return weights.file(name)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    model = Blip(weights=PretrainedWeights("some/model", "0" * 40, "2 GB"))
    with pytest.raises(UserError, match=r"gone\.jpg does not exist"):
        vqa_tf.ask("gone.jpg", "Why?", model)
    with pytest.raises(UserError, match=r"^Cannot download .*huggingface.co/some/model .* check the connection"):
        vqa_tf.ask(data / "test/test0.png", "Why?", model)
    assert capsys.readouterr().err.count("downloading some/model (2 GB)") == 1


def test_damaged_weights_are_named(weights, data, tmp_path):
    weights.file("tokenizer.json").copy("tokenizer.json")
    Path("model.safetensors").write_bytes(weights.tensor_file().read_bytes()[:-10])
    with pytest.raises(UserError, match=r"model\.safetensors is damaged"):
        vqa_tf.ask(data / "test/test0.png", "Why?", Blip(weights=LocalWeights(str(tmp_path), "damaged")))


@pytest.mark.parametrize("options", [{"size": 100}, {"precision": "int4"}])
def test_bad_options_are_refused(options):
    with pytest.raises(UserError, match="must be"):
        Blip(**options)


def test_commands_that_need_a_model_folder_name_the_way(data):
    commands = [
        lambda: vqa_tf.export("blip", format="tflite", out="out"),
        lambda: vqa_tf.teach("blip", ["zebra"], "out"),
        lambda: vqa_tf.fuse(["blip", "ready"], "out"),
        lambda: vqa_tf.train(data / "train.csv", init="blip"),
    ]
    for command in commands:
        with pytest.raises(UserError, match=r"label .* then train"):
            command()
