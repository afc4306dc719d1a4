"""What an autoencoder trains on: a corpus's sentences as a stream, or pairs of photos and sentences."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vqa_tf.datasets import without_autograph
from vqa_tf.errors import UserError
from vqa_tf.examples.example import Example
from vqa_tf.features.photo_inputs import PhotoInputs
from vqa_tf.features.shelf import Rows
from vqa_tf.models.batches import Batch, Encoded
from vqa_tf.parts import in_parts
from vqa_tf.settings.pretraining import PretrainSettings
from vqa_tf.tensorflow_setup import tf
from vqa_tf.text.corpus import Corpus
from vqa_tf.text.graph_tokenizer import WordIds
from vqa_tf.text.vocabulary import Vocabulary
from vqa_tf.training.batch_order import ShuffledBatches, batch_size_for
from vqa_tf.training.shard import Batches, Shard
from vqa_tf.training.validation_split import hold_out, validation_size

_BUCKETS = 1 << 62
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.05, 1000
_SHUFFLED_SENTENCES = 50_000
_USUAL_BATCH = 128


@dataclass(frozen=True)
class Sentences:
    batches: Batches
    steps_per_epoch: int
    held_out: list[Batch]
    features: dict[str, Rows]


def _bucket(sentences: tf.Tensor) -> tf.Tensor:
    return tf.strings.to_hash_bucket_fast(sentences, _BUCKETS)


class CorpusSurvey:
    """One pass over a corpus. The sentences with the lowest hashes are held out, every copy of each."""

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
            if len(lowest) > 2 * _MOST_HELD_OUT:
                lowest = Counter(dict(sorted(lowest.items())[:_MOST_HELD_OUT]))
                limit = max(lowest)[0]
        if len(lowest) < 2:
            raise UserError("The corpus holds only one different sentence; give more text.")
        ranked = sorted(lowest)[:-1][:_MOST_HELD_OUT]
        held_out = [entry for entry in ranked if entry[0] < _HELD_OUT_SHARE * _BUCKETS] or ranked[:1]
        self.held_out = [sentence.decode() for _, sentence in held_out]
        self.highest_held_out = held_out[-1][0]
        self.training_sentences = total - sum(lowest[entry] for entry in held_out)


def corpus_sentences(survey: CorpusSurvey, vocabulary: Vocabulary, settings: PretrainSettings) -> Sentences:
    batch_size = settings.batch_size or batch_size_for(survey.training_sentences, _USUAL_BATCH)
    steps_per_epoch = -(-survey.training_sentences // batch_size)
    word_ids = WordIds(vocabulary, settings.max_words)

    def epoch(number: tf.Tensor) -> tf.data.Dataset:
        seed = (settings.seed << 20) + number + 1
        kept = survey.corpus.mixed(seed).map(
            without_autograph(lambda chunk: chunk[_bucket(chunk) > survey.highest_held_out])
        )
        return (
            kept.unbatch().shuffle(_SHUFFLED_SENTENCES, settings.seed, reshuffle_each_iteration=False).batch(batch_size)
        )

    def batches(first_step: int, shards: Sequence[Shard]) -> tf.data.Dataset:
        first_epoch, done = divmod(first_step, steps_per_epoch)
        sentences = tf.data.Dataset.counter(first_epoch).flat_map(without_autograph(epoch)).skip(done)
        return sentences.map(without_autograph(lambda batch: ({"tokens": word_ids(batch)},) * len(shards))).prefetch(2)

    tokens = vocabulary.encode(survey.held_out, settings.max_words)
    held_out = [{"tokens": part} for part in in_parts(tokens, 64)]
    return Sentences(batches, steps_per_epoch, held_out, {})


def paired_sentences(
    pairs: Sequence[Example], vocabulary: Vocabulary, photo_inputs: PhotoInputs, settings: PretrainSettings
) -> Sentences:
    sentence = np.unique([pair.question for pair in pairs], return_inverse=True)[1]
    parts = hold_out(pairs, sentence, min(validation_size(len(pairs)), _MOST_HELD_OUT), settings.seed)
    training, validation = (Encoded.of(part, vocabulary, settings.max_words, photo_inputs) for part in parts)
    batch_size = settings.batch_size or batch_size_for(len(training), _USUAL_BATCH)
    batches = ShuffledBatches(
        training.photo, batch_size, settings.seed, lambda rows, shard: shard.batch(training, rows)
    )
    rows = np.random.default_rng(settings.seed).permutation(len(validation))
    held_out = [validation.batch(part) for part in in_parts(rows, 64)]
    return Sentences(batches, batches.steps_per_epoch, held_out, training.features)
