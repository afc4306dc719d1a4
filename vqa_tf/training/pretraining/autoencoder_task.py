"""The task of reconstructing sentences: an autoencoder's data, loss and held-out perplexity."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vqa_tf.answering.batches import Batch, EncodedQuestions
from vqa_tf.core.arrays import chunked
from vqa_tf.core.errors import UserError
from vqa_tf.core.graphs import graph_function, without_autograph
from vqa_tf.core.tensorflow_setup import tf
from vqa_tf.data.example import Example
from vqa_tf.data.splitting import hold_out, validation_size
from vqa_tf.features.inputs import PhotoInputs
from vqa_tf.features.store import StoredRows
from vqa_tf.models.autoencoder import Autoencoder, decoder_targets
from vqa_tf.settings.training import PretrainSettings
from vqa_tf.text.corpus import Corpus
from vqa_tf.text.graph_tokenizer import WordIds
from vqa_tf.text.tokenizer import END, PAD, UNKNOWN, Vocabulary
from vqa_tf.training.batches import Batches, Shard, ShuffledBatches, batch_size_for, hide_words, seed_from
from vqa_tf.training.loop import Task, epochs_for

_DEFAULT_EPOCHS = 5
_BUCKETS = 1 << 62
_HELD_OUT_SHARE, _MAX_HELD_OUT = 0.05, 1000
_SHUFFLED_SENTENCES = 50_000
_DEFAULT_BATCH_SIZE = 128


def autoencoder_task(autoencoder: Autoencoder, sentences: Sentences, settings: PretrainSettings) -> Task:
    """Return the task that trains an autoencoder and selects its best epoch by perplexity."""

    def loss(batch: dict[str, tf.Tensor], shard: Shard) -> tf.Tensor:
        sentence, tokens = batch["tokens"], hide_words(batch["tokens"], settings.word_dropout)
        if sentences.features:  # every other sentence is hidden whole, or the photo would never be needed
            tokens *= 1 - tf.range(tf.shape(tokens)[0])[:, None] % 2
        seed = seed_from(sentence) + 1  # not the one that hid words
        sample = autoencoder.softmax.sample(decoder_targets(sentence)[1], settings.sampled_words, seed)
        batch = batch | {"tokens": shard.of(tokens), "sentence": shard.of(sentence)}
        mean = tf.reduce_mean(autoencoder.word_losses(batch, training=True, sample=sample))
        return shard.part_of_mean(mean, 1 + tf.math.count_nonzero(sentence != PAD, axis=1))

    exact_losses = graph_function(lambda batch: autoencoder.word_losses(batch | {"sentence": batch["tokens"]}))

    def validate() -> dict[str, float]:
        losses = [exact_losses(batch) for batch in sentences.held_out]
        return {"perplexity": math.exp(min(np.concatenate(losses).mean(), 50))}

    epochs = epochs_for(sentences.steps_per_epoch, _DEFAULT_EPOCHS)
    return Task(
        autoencoder.model, loss, sentences.batches, sentences.steps_per_epoch, epochs, validate, lower_is_better=True
    )


def word_prior(statistics: CorpusStatistics, vocabulary: Vocabulary) -> np.ndarray:
    """Return the words' log frequencies. A softmax bias that starts from them need not learn them."""
    counts: Counter[int] = Counter({END: statistics.training_sentences})
    for word, count in statistics.word_counts.items():
        counts[vocabulary.ids.get(word, UNKNOWN)] += count
    smoothed = np.array([counts[index] + 0.1 for index in range(len(vocabulary))])
    return np.log(smoothed / smoothed.sum()).astype(np.float32)


@dataclass(frozen=True)
class Sentences:
    """An autoencoder's training and held-out batches. `features` is empty unless sentences have photos."""

    batches: Batches
    steps_per_epoch: int
    held_out: list[Batch]
    features: dict[str, StoredRows]


def _bucket(sentences: tf.Tensor) -> tf.Tensor:
    return tf.strings.to_hash_bucket_fast(sentences, _BUCKETS)


class CorpusStatistics:
    """Word counts and held-out sentences, from one pass over a corpus.

    The sentences with the lowest hashes are held out, with every copy of each.
    """

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.word_counts: Counter[str] = Counter()
        lowest: Counter[tuple[int, bytes]] = Counter()
        total, limit = 0, _BUCKETS
        for chunk in corpus.chunks():
            sentences, buckets = chunk.numpy(), _bucket(chunk).numpy()
            total += len(sentences)
            self.word_counts.update(b" ".join(sentences).decode().split())
            lowest.update(zip(buckets[buckets <= limit].tolist(), sentences[buckets <= limit], strict=True))
            if len(lowest) > 2 * _MAX_HELD_OUT:
                lowest = Counter(dict(sorted(lowest.items())[:_MAX_HELD_OUT]))
                limit = max(lowest)[0]
        if len(lowest) < 2:
            raise UserError("The corpus holds only one different sentence; give more text.")
        ranked = sorted(lowest)[:-1][:_MAX_HELD_OUT]
        held_out = [entry for entry in ranked if entry[0] < _HELD_OUT_SHARE * _BUCKETS] or ranked[:1]
        self.held_out = [sentence.decode() for _, sentence in held_out]
        self.highest_held_out = held_out[-1][0]
        self.training_sentences = total - sum(lowest[entry] for entry in held_out)


def corpus_sentences(statistics: CorpusStatistics, vocabulary: Vocabulary, settings: PretrainSettings) -> Sentences:
    """Return batches that stream from the corpus, without its held-out sentences."""
    batch_size = settings.batch_size or batch_size_for(statistics.training_sentences, _DEFAULT_BATCH_SIZE)
    steps_per_epoch = -(-statistics.training_sentences // batch_size)
    word_ids = WordIds(vocabulary, settings.max_words)

    def epoch(number: tf.Tensor) -> tf.data.Dataset:
        seed = (settings.seed << 20) + number + 1
        kept = statistics.corpus.mixed(seed).map(
            without_autograph(lambda chunk: chunk[_bucket(chunk) > statistics.highest_held_out])
        )
        return (
            kept.unbatch().shuffle(_SHUFFLED_SENTENCES, settings.seed, reshuffle_each_iteration=False).batch(batch_size)
        )

    def batches(first_step: int, shards: Sequence[Shard]) -> tf.data.Dataset:
        first_epoch, done = divmod(first_step, steps_per_epoch)
        sentences = tf.data.Dataset.counter(first_epoch).flat_map(without_autograph(epoch)).skip(done)
        return sentences.map(without_autograph(lambda batch: ({"tokens": word_ids(batch)},) * len(shards))).prefetch(2)

    tokens = vocabulary.encode(statistics.held_out, settings.max_words)
    held_out = [{"tokens": part} for part in chunked(tokens, 64)]
    return Sentences(batches, steps_per_epoch, held_out, {})


def paired_sentences(
    pairs: Sequence[Example], vocabulary: Vocabulary, photo_inputs: PhotoInputs, settings: PretrainSettings
) -> Sentences:
    """Return batches of photo-sentence pairs. All pairs with one sentence are held out together."""
    sentence = np.unique([pair.question for pair in pairs], return_inverse=True)[1]
    parts = hold_out(pairs, sentence, min(validation_size(len(pairs)), _MAX_HELD_OUT), settings.seed)
    training, validation = (EncodedQuestions.of(part, vocabulary, settings.max_words, photo_inputs) for part in parts)
    batch_size = settings.batch_size or batch_size_for(len(training), _DEFAULT_BATCH_SIZE)
    batches = ShuffledBatches(
        training.photo, batch_size, settings.seed, lambda rows, shard: shard.batch(training, rows)
    )
    rows = np.random.default_rng(settings.seed).permutation(len(validation))
    held_out = [validation.batch(part) for part in chunked(rows, 64)]
    return Sentences(batches, batches.steps_per_epoch, held_out, training.features)
