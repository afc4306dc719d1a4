"""The `pretrain-ae` command, which trains a sentence autoencoder on a corpus or on photo-sentence pairs."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from vqa_tf.answering.metadata import ModelMetadata
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.files import is_file
from vqa_tf.core.hashing import bytes_digest, digest, file_digest
from vqa_tf.core.manifest import read_manifest, write_manifest
from vqa_tf.core.tensorflow_setup import keras
from vqa_tf.core.weights import WEIGHTS, copy_matching_weights, weights_of, write_arrays
from vqa_tf.data.checking import valid_examples
from vqa_tf.data.reading import read_questions
from vqa_tf.data.splitting import TrainingHashes, row_hashes
from vqa_tf.features.inputs import PhotoInputs
from vqa_tf.models.autoencoder import Autoencoder
from vqa_tf.models.network import Blueprint
from vqa_tf.settings.data import MAX_CORPUS_WORDS, DataSettings
from vqa_tf.settings.options import PretrainOptions
from vqa_tf.settings.training import EncoderSettings, ModelSettings, PretrainSettings
from vqa_tf.text.corpus import Corpus
from vqa_tf.text.english import plural
from vqa_tf.text.tokenizer import Vocabulary
from vqa_tf.text.word_lists import read_phrases, read_words
from vqa_tf.text.word_vectors import check_gensim, word_vectors
from vqa_tf.training.loop import fit, set_initial_weights
from vqa_tf.training.pretraining.autoencoder_task import (
    CorpusStatistics,
    Sentences,
    autoencoder_task,
    corpus_sentences,
    paired_sentences,
    word_prior,
)
from vqa_tf.training.runs import Run, join_workers
from vqa_tf.training.starting_point import StartingPoint, resolve_photo_inputs, resolve_settings

_MIN_USES_TO_ALIGN = 5  # a rarer word's embedding is still mostly its random start
_SHOWN_RECONSTRUCTIONS = 4


@dataclass(frozen=True)
class Pretrained:
    """What `pretrain_ae` returns: the autoencoder's folder, and how well it reconstructs sentences."""

    folder: Path
    perplexity: float
    """The perplexity on held-out sentences, by the exact softmax."""
    reconstructions: list[list[str]]
    """Held-out sentences, each with the decoder's reconstruction."""

    @classmethod
    def of(cls, run: Run) -> Pretrained:
        """Read the result on the chief and broadcast it, since other workers may not see the folder."""
        manifest = read_manifest(run.folder, "autoencoder") if run.workers.is_chief else None
        training = json.loads(run.workers.from_chief(json.dumps(manifest).encode()))["training"]
        return cls(run.folder, training["best"]["perplexity"], training["reconstructions"])

    def __str__(self) -> str:
        examples = [f"  {sentence}\n  -> {reconstruction}" for sentence, reconstruction in self.reconstructions]
        return "\n".join([f"held-out perplexity {self.perplexity:.2f}", *examples, str(self.folder)])


def pretrain_ae(**options: Unpack[PretrainOptions]) -> Pretrained:
    """Train a sentence autoencoder, from whose encoder `train` can start.

    With `pairs` and no `init`, the text autoencoder that a multimodal one starts from is trained first.

    Args:
        **options: The command's options, such as `corpus`, `vocab` and `pairs`.

    Returns:
        The autoencoder's folder, with its perplexity and a few reconstructed sentences.

    Example:
        >>> pretrained = vqa_tf.pretrain_ae(corpus="corpus.txt")
        >>> model = vqa_tf.train("train.csv", init=pretrained.folder)
    """
    join_workers()
    conditions = ["multimodal"] if options.get("pairs") else []
    settings, start = resolve_settings(PretrainSettings, "pretrain-ae", options, ["autoencoder"], conditions)
    known = start.metadata.vocabulary.words if start else []
    words = [*known, *(read_words(settings.vocab) if settings.vocab else [])]
    if settings.pairs:
        return _train_multimodal(settings, start, Vocabulary(words), options)
    if start and start.features:
        raise UserError(f"{start.folder} is multimodal; give --pairs, or start from a text autoencoder.")
    return _train_on_text(settings, start, words)


def _train_on_text(settings: PretrainSettings, start: StartingPoint | None, words: list[str]) -> Pretrained:
    corpus = Corpus(settings.corpus)
    novel_words = read_phrases(settings.novel_words) if settings.novel_words else []
    if settings.vectors and not is_file(settings.vectors):
        raise UserError(f"{settings.vectors} does not exist; correct --vectors.")
    vectors = file_digest(settings.vectors) if start and settings.vectors else None
    run = _run(settings, start, [corpus.fingerprint, words, vectors])
    if not run.is_finished():
        expands = start is not None and len(Vocabulary(words)) > len(start.metadata.vocabulary)
        if expands and not settings.vectors:
            check_gensim(f"Adding the words of {settings.vocab} to {settings.init}")
        statistics = CorpusStatistics(corpus)
        commonest = statistics.word_counts.most_common(MAX_CORPUS_WORDS)
        vocabulary = Vocabulary(words or [word for word, _ in commonest])
        _log_missing_words(statistics, novel_words, vocabulary)
        with run.claimed():
            autoencoder = _autoencoder(settings, vocabulary, PhotoInputs.of([]))
            if not settings.uniform_init:
                autoencoder.softmax.bias.assign(word_prior(statistics, vocabulary))
            set_initial_weights(autoencoder.model, settings, {})
            copy_matching_weights(autoencoder.model, start.weights if start else {})
            if start and expands:
                _expand_vocabulary(autoencoder, vocabulary, start.metadata.vocabulary, statistics, settings)
            sentences = corpus_sentences(statistics, vocabulary, settings)
            _fit_and_save(autoencoder, sentences, settings, vocabulary, PhotoInputs.of([]), run)
    return Pretrained.of(run)


def _train_multimodal(
    settings: PretrainSettings, start: StartingPoint | None, vocabulary: Vocabulary, options: Mapping[str, Any]
) -> Pretrained:
    assert settings.pairs
    photo_inputs = resolve_photo_inputs(settings.features, ["vector"], start, options)
    if not photo_inputs.sources:
        raise UserError("--pairs needs photo features; give --features other than none.")
    file = read_questions(settings.pairs, DataSettings(column=("question=sentence",)))
    (pairs,) = valid_examples([file], photo_inputs.bad_photos)
    if start is None:
        out = settings.out and settings.out.with_name(f"{settings.out.name}-text")
        text = pretrain_ae(**{**options, "pairs": None, "out": out}).folder
        if join_workers().any(not text.is_dir()):
            raise UserError(f"Only the chief has {text}; copy it to every worker, and run the command again.")
        return pretrain_ae(**{**options, "init": text})
    if len(vocabulary) > len(start.metadata.vocabulary):
        raise UserError(f"{settings.vocab} has words that {start.folder} lacks; expand it first, without --pairs.")
    features = [source.fingerprint for source in photo_inputs.sources]
    run = _run(settings, start, [bytes_digest(row_hashes(pairs).tobytes()), features])
    if not run.is_finished():
        with run.claimed():
            autoencoder = _autoencoder(settings, vocabulary, photo_inputs)
            sentences = paired_sentences(pairs, vocabulary, photo_inputs, settings)
            set_initial_weights(autoencoder.model, settings, sentences.features)
            copy_matching_weights(autoencoder.model, start.weights)
            _fit_and_save(autoencoder, sentences, settings, vocabulary, photo_inputs, run)
    return Pretrained.of(run)


def _run(settings: PretrainSettings, start: StartingPoint | None, data: list[Any]) -> Run:
    job = digest([settings.without_paths() | {"features": None, "recipe": None}, data, start and start.fingerprint])
    return Run(settings, f"autoencoder {settings.arch}", job, join_workers())


def _model_settings(settings: PretrainSettings, photo_inputs: PhotoInputs) -> dict[str, Any]:
    """Return the settings that the weights depend on, which `train --init` therefore inherits."""
    names = ["arch", "embedding_size", "lstm_size", "lstm_layers"]
    values = {
        name: getattr(settings, name) for name in names + ["features", "centre_features"] * bool(photo_inputs.sources)
    }
    if photo_inputs.sources and settings.arch == "1":  # the fused vector is added to the state
        values |= {"fusion_size": 2 * settings.lstm_layers * settings.lstm_size, "skip_connection": True}
    return values


def _autoencoder(settings: PretrainSettings, vocabulary: Vocabulary, photo_inputs: PhotoInputs) -> Autoencoder:
    keras.utils.set_random_seed(settings.seed)
    values = EncoderSettings.within(settings).model_dump() | _model_settings(settings, photo_inputs)
    return Autoencoder(Blueprint(ModelSettings.of(values), vocabulary, [], photo_inputs.shapes))


def _log_missing_words(statistics: CorpusStatistics, novel_words: list[str], vocabulary: Vocabulary) -> None:
    counts = statistics.word_counts
    if novel_words:
        absent = [
            word for word in novel_words if not any(all(map(counts.get, form.split())) for form in (word, plural(word)))
        ]
        log(f"the corpus never mentions {len(absent)} of {len(novel_words)} novel words: {', '.join(absent) or 'none'}")
    elif absent := [word for word in reversed(vocabulary.words) if word not in counts and word[0] != "<"]:
        log(f"the corpus never mentions {len(absent):,} words of the vocabulary, such as {', '.join(absent[:20])}")


def _expand_vocabulary(
    autoencoder: Autoencoder,
    vocabulary: Vocabulary,
    old: Vocabulary,
    statistics: CorpusStatistics,
    settings: PretrainSettings,
) -> None:
    """Set the new words' embedding and softmax rows from their word vectors."""
    vectors = word_vectors(settings.vectors, statistics.corpus, vocabulary.words, settings.seed)
    trained = {word for word in old.words if statistics.word_counts[word] >= _MIN_USES_TO_ALIGN} or set(old.words)
    new = set(vocabulary.words[len(old) :])
    for table in (autoencoder.embedding.embeddings, autoencoder.softmax.kernel):
        table.assign(expand(table.numpy(), vocabulary.words, trained, new, vectors))
    log(f"placed {len(new & vectors.keys()):,} of {len(new):,} new words by their word vectors")


def _fit_and_save(
    autoencoder: Autoencoder,
    sentences: Sentences,
    settings: PretrainSettings,
    vocabulary: Vocabulary,
    photo_inputs: PhotoInputs,
    run: Run,
) -> None:
    best = fit(autoencoder_task(autoencoder, sentences, settings), settings, run)
    batch = sentences.held_out[0]
    pairs = list(zip(batch["tokens"].tolist(), autoencoder.reconstruct(batch), strict=True))[:_SHOWN_RECONSTRUCTIONS]
    shown = [[" ".join(vocabulary.words[word] for word in ids if word) for ids in pair] for pair in pairs]
    training = settings.without_paths() | {"best": best, "reconstructions": shown}

    def save(folder: Path) -> None:
        ModelMetadata(vocabulary, [], TrainingHashes()).save(folder)
        write_arrays(folder / WEIGHTS, weights_of(autoencoder.model))
        content = {"settings": _model_settings(settings, photo_inputs), "features": photo_inputs.to_manifest(folder)}
        write_manifest(folder, "autoencoder", content | {"training": training})

    run.write(save)


def expand(
    table: np.ndarray,
    words: Sequence[str],
    trained: Collection[str],
    new: Collection[str],
    vectors: Mapping[str, np.ndarray],
) -> np.ndarray:
    """Return a copy of `table`, which has a row per word, with the `new` words' rows predicted from `vectors`.

    The map from vectors to rows is the least-squares fit over the `trained` words.
    """
    anchors, targets = (
        [row for row, word in enumerate(words) if word in group and word in vectors] for group in (trained, new)
    )
    if not anchors:
        raise UserError("The word vectors hold none of the autoencoder's words; give other --vectors.")
    table = table.copy()
    if targets:
        alignment, *_ = np.linalg.lstsq(np.stack([vectors[words[row]] for row in anchors]), table[anchors], rcond=None)
        table[targets] = np.stack([vectors[words[row]] for row in targets]) @ alignment
    return table
