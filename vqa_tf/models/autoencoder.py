"""The sequence autoencoders of the thesis, for text alone and for text with photos."""

from typing import Any, NamedTuple

import numpy as np

from vqa_tf.core.graphs import as_inputs
from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.models import blocks
from vqa_tf.models.architecture_1 import network as architecture_1
from vqa_tf.models.network import Blueprint, Inputs, architecture_module
from vqa_tf.text.tokenizer import END, PAD, START


class Autoencoder:
    """An architecture's question encoder, with a decoder LSTM that reconstructs the sentence from its state.

    The encoder reads `tokens` and the decoder reads `sentence`, so that training can hide words from the encoder. With
    photos the word embedding is frozen, as in the thesis.
    """

    def __init__(self, blueprint: Blueprint) -> None:
        settings, architecture = blueprint.settings, architecture_module(blueprint.settings.arch)
        inputs = Inputs.of(settings.max_words, blueprint.photo_shapes)
        self.embedding = blocks.word_embedding(blueprint)
        state, image_embeddings = architecture.encode(settings, self.embedding, inputs)
        if inputs.photos and not image_embeddings:  # Architecture 1 fuses the photo after the LSTM
            state = _MeanWhereHidden()(state, inputs.tokens)
            photo = inputs.for_questions(architecture_1.project_photo(settings, inputs))
            state += blocks.dropout(settings, architecture_1.project_question(settings, state) * photo)

        sentence = keras.Input((settings.max_words,), dtype="int32", name="sentence")
        words, rows = blocks.distinct_words(settings, keras.ops.pad(sentence, [[0, 0], [1, 0]], constant_values=START))
        states, _ = blocks.lstm(settings, "decoder")(architecture.embed(settings, self.embedding, words), rows, state)
        self.softmax = WordSoftmax(len(blueprint.vocabulary), name="softmax")
        self.embedding.trainable = not inputs.photos

        named = inputs.with_photos(inputs.photos) | {"sentence": sentence}
        states = blocks.dropout(settings, states)  # (sentences, 1 + max_words, lstm_size)
        self.decoder = keras.Model(named, states)
        self.model = keras.Model(named, self.softmax(states))

    def word_losses(
        self, batch: dict[str, tf.Tensor], training: bool = False, sample: WordSample | None = None
    ) -> tf.Tensor:
        """Return the cross-entropy of each word and each END token, leaving out the padding."""
        positions, targets = decoder_targets(batch["sentence"])
        states = tf.gather_nd(self.decoder(as_inputs(self.decoder, batch), training=training), positions)
        return self.softmax.losses_of(states, targets, sample)

    def reconstruct(self, batch: dict[str, np.ndarray]) -> list[list[int]]:
        """Decode word ids greedily. The decoder is rerun for each word, so use this on few sentences."""
        decode = tf.function(lambda batch: tf.argmax(self.model(as_inputs(self.model, batch)), -1), autograph=False)
        decoded = np.zeros_like(batch["tokens"])
        for step in range(decoded.shape[1]):
            decoded[:, step] = np.maximum(decode(batch | {"sentence": decoded})[:, step], 1)
        return [row[: row.index(END)] if END in row else row for row in decoded.tolist()]


def decoder_targets(sentence: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return each (sentence, step) position that the decoder must predict, and the word or END expected there."""
    positions = tf.where(tf.pad(sentence != PAD, [[0, 0], [1, 0]], constant_values=True))
    targets = tf.gather_nd(tf.pad(sentence, [[0, 0], [0, 1]]), positions)
    return positions, tf.where(targets == PAD, END, targets)


class _MeanWhereHidden(keras.layers.Layer):
    """A layer that gives fully hidden sentences the mean state of the others, taken across all replicas."""

    def compute_output_spec(self, state: Any, tokens: Any) -> Any:
        return keras.KerasTensor(state.shape)

    def call(self, state: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
        is_shown = tokens[:, :1] != PAD
        shown = tf.stop_gradient(tf.boolean_mask(state, is_shown[:, 0]))
        local_sums = [tf.reduce_sum(shown, axis=0), tf.cast(tf.shape(shown)[0], state.dtype)]
        total, count = tf.distribute.get_replica_context().all_reduce("sum", local_sums)
        return tf.where(is_shown, state, total / count)


class WordSample(NamedTuple):
    """The subset of the vocabulary that a sampled softmax uses for one batch."""

    words: tf.Tensor
    stands_for: tf.Tensor
    """The number of vocabulary words that each sampled word represents."""


class WordSoftmax(keras.layers.Layer):
    """An output layer from states (positions, width) to logits (positions, words), with a sampled softmax loss.

    Args:
        words: The size of the vocabulary. The kernel has a row for each word.
    """

    def __init__(self, words: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.words = words

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"words": self.words}

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.kernel = self.add_weight((self.words, input_shape[-1]), "glorot_uniform", name="kernel")
        self.bias = self.add_weight((self.words,), "zeros", name="bias")

    def call(self, states: tf.Tensor) -> tf.Tensor:
        return tf.matmul(states, self.kernel.value, transpose_b=True) + self.bias

    def sample(self, targets: tf.Tensor, size: int, seed: tf.Tensor) -> WordSample | None:
        """Draw the words for a sampled softmax, or return None if `size` is 0 or sampling would save little.

        The softmax's sum is then exact for the batch's `targets`, which hold most of the probability, and is estimated
        without bias for the other words from a uniform sample.
        """
        if not size or self.words <= 2 * size:
            return None
        present, _ = tf.unique(targets)
        stride = self.words // size
        offsets = tf.random.stateless_uniform((-(-self.words // stride),), seed, 0, stride, tf.int32)
        drawn = tf.range(0, self.words, stride) + offsets  # one word from each run of `stride`
        words, _ = tf.unique(tf.concat([present, tf.boolean_mask(drawn, drawn < self.words)], axis=0))
        return WordSample(words, tf.where(tf.range(tf.size(words)) < tf.size(present), 1.0, float(stride)))

    def losses_of(self, states: tf.Tensor, targets: tf.Tensor, sample: WordSample | None = None) -> tf.Tensor:
        """Return each position's cross-entropy.

        A `sample` must include the targets, and only its rows of the kernel get a gradient.
        """
        if sample is None:
            return tf.nn.sparse_softmax_cross_entropy_with_logits(targets, self(states))
        position = tf.unique(tf.concat([sample.words, targets], axis=0)).idx[tf.size(sample.words) :]
        bias = tf.gather(self.bias.value, sample.words) + tf.math.log(sample.stands_for)
        logits = tf.nn.bias_add(tf.matmul(states, tf.gather(self.kernel.value, sample.words), transpose_b=True), bias)
        return tf.nn.sparse_softmax_cross_entropy_with_logits(position, logits)
