import itertools
import json
import random
from pathlib import Path

import numpy as np
import pytest

import vqa_tf
from tests import toy
from vqa_tf.core.errors import UserError
from vqa_tf.core.tensorflow_setup import tf
from vqa_tf.core.weights import WEIGHTS, read_arrays
from vqa_tf.models.autoencoder import WordSoftmax
from vqa_tf.settings.training import PretrainSettings
from vqa_tf.text.corpus import Corpus
from vqa_tf.text.tokenizer import Vocabulary
from vqa_tf.training.batches import WHOLE
from vqa_tf.training.pretraining.autoencoder import expand
from vqa_tf.training.pretraining.autoencoder_task import CorpusStatistics, corpus_sentences

KNOWN = {"animal": ["dog", "cat", "cow", "pig", "hen"], "food": ["pie", "bun", "jam", "egg", "ham"]}
NOVEL = {"animal": ["yak", "emu", "elk", "ram", "owl", "fox"], "food": ["fig", "nut", "yam", "pea", "rye", "tea"]}
CONTEXTS = {
    "animal": (["wild", "furry", "tame"], ["runs", "sleeps", "hides"], ["outside", "quietly", "alone"]),
    "food": (["fresh", "sweet", "baked"], ["tastes", "smells", "cooks"], ["good", "nice", "well"]),
}
SETTINGS = {"embedding_size": 16, "lstm_size": 16, "learning_rate": 0.02, "steps": 400, "max_words": 6}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory, tensorflow_text):
    """Only here do the novel words appear: in the same company as the known ones of their kind."""
    lines = [
        " ".join(words)
        for kind, (adjectives, verbs, adverbs) in CONTEXTS.items()
        for words in itertools.product(adjectives, KNOWN[kind] + NOVEL[kind], verbs, adverbs)
    ]
    random.Random(0).shuffle(lines)
    path = tmp_path_factory.mktemp("corpus") / "corpus.txt"
    path.write_text("\n".join(lines))
    return path


@pytest.fixture(scope="module")
def autoencoders(corpus):
    return {arch: vqa_tf.pretrain_ae(corpus=corpus, arch=arch, **SETTINGS, runs=corpus.parent) for arch in "12"}


def questions(name, nouns, copies):
    rows = [
        (f"{name}{copy}.jpg", f"Which {noun}?", kind)
        for kind in nouns
        for noun in nouns[kind]
        for copy in range(copies)
    ]
    return toy.write_csv(Path(f"{name}.csv"), rows)


@pytest.mark.parametrize("arch", "12")
def test_only_the_pre_trained_model_answers_about_novel_words(arch, autoencoders):
    train, test = questions("train", KNOWN, 10), questions("test", NOVEL, 1)
    Path("oracle.txt").write_text("\n".join(NOVEL["animal"] + NOVEL["food"]))
    settings = {"features": "none", "steps": 100, "arch": arch, "fusion_size": 16, "learning_rate": 0.01}
    pretrained = vqa_tf.train(train, init=autoencoders[arch].folder, **settings)
    plain = vqa_tf.train(train, vocab="oracle.txt", **toy.SIZES, **settings)
    assert vqa_tf.evaluate(test, pretrained)["overall"] == 100
    assert 20 < vqa_tf.evaluate(test, plain)["overall"] < 80


def test_it_reports_held_out_perplexity_and_reconstructions(autoencoders):
    result = autoencoders["1"]
    assert 1 < result.perplexity < 2.5  # knowing the language but not the sentence gives 3.6
    assert (
        all(len(repeated.split()) == 4 for _, repeated in result.reconstructions) and len(result.reconstructions) == 4
    )


def test_a_mismatch_with_the_autoencoder_is_one_error(autoencoders):
    with pytest.raises(UserError, match="has --arch 1, not 2 and --lstm-size 16, not 64"):
        vqa_tf.train(questions("train", KNOWN, 2), init=autoencoders["1"].folder, arch=2, lstm_size=64)


def test_it_resumes_exactly_and_names_unmentioned_novel_words(corpus, interrupt_at, capsys):
    Path("novel.txt").write_text("yak\nzebra")
    settings = SETTINGS | {"corpus": corpus, "steps": 45, "sampled_words": 4, "novel_words": "novel.txt"}
    with interrupt_at(25):
        vqa_tf.pretrain_ae(**settings)
    resumed, unbroken = vqa_tf.pretrain_ae(**settings), vqa_tf.pretrain_ae(**settings, out="unbroken")
    errors = capsys.readouterr().err
    assert "resuming from" in errors and "never mentions 1 of 2 novel words: zebra" in errors
    assert (resumed.folder / WEIGHTS).read_bytes() == (unbroken.folder / WEIGHTS).read_bytes()


def test_an_epoch_holds_every_sentence_but_the_held_out_ones(corpus):
    statistics = CorpusStatistics(Corpus([corpus, corpus]))
    vocabulary = Vocabulary(statistics.word_counts)
    sentences = corpus_sentences(statistics, vocabulary, PretrainSettings(max_words=4))
    batches = sentences.batches(0, [WHOLE]).take(sentences.steps_per_epoch)
    rows = [row for (batch,) in batches for row in batch["tokens"].numpy()]
    seen = sorted(" ".join(vocabulary.words[word] for word in row) for row in rows)
    assert statistics.held_out and seen == sorted(
        list(set(corpus.read_text().splitlines()) - set(statistics.held_out)) * 2
    )


def test_the_sampled_softmax_estimates_the_exact_one_without_bias():
    softmax, states, targets = (
        WordSoftmax(203),
        tf.random.stateless_normal((6, 8), (0, 0)) * 3,
        tf.constant([0, 1, 1, 5, 202, 7]),
    )
    softmax.build((None, 8))
    sampled = tf.function(lambda seed: tf.exp(softmax.losses_of(states, targets, softmax.sample(targets, 20, seed))))
    np.testing.assert_allclose(
        np.mean([sampled(tf.constant([seed, 0])) for seed in range(500)], axis=0),
        np.exp(softmax.losses_of(states, targets)),
        rtol=0.03,
    )


def test_expansion_recovers_a_planted_linear_map():
    random = np.random.default_rng(0)
    words, vectors, planted = (
        [f"w{index}" for index in range(40)],
        random.normal(size=(40, 6)),
        random.normal(size=(6, 9)),
    )
    table = np.vstack([vectors[:30] @ planted, np.zeros((10, 9))])
    grown = expand(table, words, words[:30], words[30:], dict(zip(words[:-1], vectors, strict=False)))
    np.testing.assert_allclose(grown[:-1], vectors[:-1] @ planted, atol=1e-9)
    assert not grown[-1].any()


def test_an_expanded_word_starts_where_its_twin_is(corpus, autoencoders, without_gensim):
    words = json.loads((autoencoders["1"].folder / "vocabulary.json").read_text())
    vectors = dict(
        zip([*words[4:], "wolf"], np.eye(len(words))[[*range(4, len(words)), words.index("dog")]], strict=True)
    )
    Path("vectors.txt").write_text("".join(f"{word} {' '.join(map(str, row))}\n" for word, row in vectors.items()))
    Path("more.txt").write_text("wolf")
    grown = vqa_tf.pretrain_ae(
        corpus=corpus,
        init=autoencoders["1"].folder,
        vocab="more.txt",
        vectors="vectors.txt",
        steps=1,
        learning_rate=1e-6,
    )
    table = read_arrays(grown.folder / WEIGHTS)["words/embeddings"]
    np.testing.assert_allclose(table[-1], table[words.index("dog")], atol=1e-4)


def test_without_gensim_or_vectors_only_expansion_is_refused_and_before_the_corpus_is_read(
    corpus, autoencoders, without_gensim, monkeypatch
):
    settings = {"corpus": corpus, "init": autoencoders["1"].folder, "vocab": "more.txt", "steps": 1, "out": "grown"}
    Path("more.txt").write_text("dog\nwolf")
    with monkeypatch.context() as patch, pytest.raises(UserError, match=without_gensim):
        patch.setattr(Corpus, "chunks", lambda _: pytest.fail("the corpus was read"))
        vqa_tf.pretrain_ae(**settings)
    assert not Path("grown").exists()
    Path("more.txt").write_text("dog")
    assert (vqa_tf.pretrain_ae(**settings).folder / WEIGHTS).is_file()


@pytest.mark.parametrize("arch", "12")
def test_a_multimodal_autoencoder_reads_the_photo_and_hands_on_its_projection(arch, autoencoders, corpus, data):
    photos = {"animal": data / "train/train0.png", "food": data / "train/train1.png"}
    lines = corpus.read_text().splitlines()

    def last_loss(name, kind_of):
        Path(name).write_text(
            "".join(
                json.dumps({"image": str(photos[kind_of(index, line)]), "sentence": line}) + "\n"
                for index, line in enumerate(lines)
            )
        )
        result = vqa_tf.pretrain_ae(
            init=autoencoders[arch].folder, pairs=name, features="thumbnail", steps=170, max_words=6, learning_rate=0.02
        )
        return result.folder, float((result.folder / "history.csv").read_text().splitlines()[-1].split(",")[3])

    folder, informed = last_loss(
        "true.jsonl", lambda _, line: "animal" if line.split()[0] in CONTEXTS["animal"][0] else "food"
    )
    _, uninformed = last_loss("mixed.jsonl", lambda index, _: list(photos)[index % 2])
    assert informed < uninformed - 0.03  # the photo can save ln 2 on one word in ten

    text, multimodal = read_arrays(autoencoders[arch].folder / WEIGHTS), read_arrays(folder / WEIGHTS)
    assert np.array_equal(text["words/embeddings"], multimodal["words/embeddings"])
    model = vqa_tf.train(data / "train.csv", init=folder, steps=1, learning_rate=1e-6)
    np.testing.assert_allclose(read_arrays(model / WEIGHTS)["photo/kernel"], multimodal["photo/kernel"], atol=1e-4)
    assert vqa_tf.load_model(model).settings.features == "thumbnail"
