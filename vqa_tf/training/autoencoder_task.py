"""Learning to repeat sentences: the loss, the perplexity and the first weights of an autoencoder."""

import math
from collections import Counter

import numpy as np

from vqa_tf.models.autoencoder import Autoencoder, decoder_targets
from vqa_tf.models.graph_function import graph_function
from vqa_tf.settings.pretraining import PretrainSettings
from vqa_tf.tensorflow_setup import tf
from vqa_tf.text.vocabulary import END, PAD, UNKNOWN, Vocabulary
from vqa_tf.training.fitting import Task, epochs_for
from vqa_tf.training.sentences import CorpusSurvey, Sentences
from vqa_tf.training.shard import Shard
from vqa_tf.training.word_dropout import hide_words, seed_from

_USUAL_EPOCHS = 5


def autoencoder_task(autoencoder: Autoencoder, sentences: Sentences, settings: PretrainSettings) -> Task:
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

    epochs = epochs_for(sentences.steps_per_epoch, _USUAL_EPOCHS)
    return Task(
        autoencoder.model, loss, sentences.batches, sentences.steps_per_epoch, epochs, validate, lower_is_better=True
    )


def word_prior(survey: CorpusSurvey, vocabulary: Vocabulary) -> np.ndarray:
    """Log frequencies: a softmax that starts from them need not spend its first steps learning them."""
    counts: Counter[int] = Counter({END: survey.training_sentences})
    for word, count in survey.word_counts.items():
        counts[vocabulary.ids.get(word, UNKNOWN)] += count
    smoothed = np.array([counts[index] + 0.1 for index in range(len(vocabulary))])
    return np.log(smoothed / smoothed.sum()).astype(np.float32)
