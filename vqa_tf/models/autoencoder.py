"""The sequence autoencoders of the thesis, for text alone and for text with photos."""

from typing import Any

import numpy as np

from vqa_tf.models import architecture_1, blocks
from vqa_tf.models.graph_function import as_inputs
from vqa_tf.models.network import Blueprint, Inputs, architecture_module
from vqa_tf.models.word_softmax import WordSample, WordSoftmax
from vqa_tf.tensorflow_setup import keras, tf
from vqa_tf.text.vocabulary import END, PAD, START


class Autoencoder:
    """An architecture's own question encoder, and a second LSTM that repeats the sentence from its state.

    The encoder reads `tokens` and the decoder `sentence`, so that training can hide words from the encoder.
    With photos the embedding is frozen, as in the thesis.
    """

    def __init__(self, blueprint: Blueprint) -> None:
        settings, architecture = blueprint.settings, architecture_module(blueprint.settings.arch)
        inputs = Inputs.of(settings.max_words, blueprint.photo_shapes)
        self.embedding = blocks.word_embedding(blueprint)
        state, codes = architecture.encode(settings, self.embedding, inputs)
        if inputs.photos and not codes:  # Architecture 1 meets the photo only after the LSTM
            state = _MeanWhereHidden()(state, inputs.tokens)
            photo = inputs.for_questions(architecture_1.project_photo(settings, inputs))
            state += blocks.dropped(settings, architecture_1.project_question(settings, state) * photo)

        sentence = keras.Input((settings.max_words,), dtype="int32", name="sentence")
        words, rows = blocks.distinct_words(settings, keras.ops.pad(sentence, [[0, 0], [1, 0]], constant_values=START))
        states, _ = blocks.lstm(settings, "decoder")(architecture.embed(settings, self.embedding, words), rows, state)
        self.softmax = WordSoftmax(len(blueprint.vocabulary), name="softmax")
        self.embedding.trainable = not inputs.photos

        named = inputs.with_photos(inputs.photos) | {"sentence": sentence}
        states = blocks.dropped(settings, states)  # (sentences, 1 + max_words, lstm_size)
        self.decoder = keras.Model(named, states)
        self.model = keras.Model(named, self.softmax(states))

    def word_losses(
        self, batch: dict[str, tf.Tensor], training: bool = False, sample: WordSample | None = None
    ) -> tf.Tensor:
        """The cross-entropy of each word and of each END; padding has none."""
        places, targets = decoder_targets(batch["sentence"])
        states = tf.gather_nd(self.decoder(as_inputs(self.decoder, batch), training=training), places)
        return self.softmax.losses_of(states, targets, sample)

    def reconstruct(self, batch: dict[str, np.ndarray]) -> list[list[int]]:
        """Greedy decoding. It reruns the decoder for each word, so it is for a few sentences only."""
        decode = tf.function(lambda batch: tf.argmax(self.model(as_inputs(self.model, batch)), -1), autograph=False)
        written = np.zeros_like(batch["tokens"])
        for step in range(written.shape[1]):
            written[:, step] = np.maximum(decode(batch | {"sentence": written})[:, step], 1)
        return [row[: row.index(END)] if END in row else row for row in written.tolist()]


def decoder_targets(sentence: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each (sentence, step) at which the decoder must write, and the word or END that it must write there."""
    places = tf.where(tf.pad(sentence != PAD, [[0, 0], [1, 0]], constant_values=True))
    targets = tf.gather_nd(tf.pad(sentence, [[0, 0], [0, 1]]), places)
    return places, tf.where(targets == PAD, END, targets)


class _MeanWhereHidden(keras.layers.Layer):
    """Gives sentences that have no tokens the mean state of the others, on all replicas."""

    def compute_output_spec(self, state: Any, tokens: Any) -> Any:
        return keras.KerasTensor(state.shape)

    def call(self, state: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
        is_shown = tokens[:, :1] != PAD
        shown = tf.stop_gradient(tf.boolean_mask(state, is_shown[:, 0]))
        own = [tf.reduce_sum(shown, axis=0), tf.cast(tf.shape(shown)[0], state.dtype)]
        total, count = tf.distribute.get_replica_context().all_reduce("sum", own)
        return tf.where(is_shown, state, total / count)
