"""The task of learning to answer: its model, batches, loss and validation."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from vqa_tf.answering.batches import Batch, EncodedQuestions
from vqa_tf.answering.keras_model import KerasModel, SingleModel
from vqa_tf.core.console import log
from vqa_tf.core.graphs import as_inputs
from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.data.example import Example
from vqa_tf.evaluation.rules import score_answers
from vqa_tf.models import get_architecture
from vqa_tf.models.network import MASKED_LOGIT
from vqa_tf.settings.training import ModelSettings
from vqa_tf.text.answers import answer_key, commonest_answer
from vqa_tf.text.english import Mentions, nltk_english
from vqa_tf.training.absence import GeneratedRow, generate_rows
from vqa_tf.training.batches import Shard, ShuffledBatches, batch_size_for, hide_words
from vqa_tf.training.loop import Task, epochs_for, set_initial_weights
from vqa_tf.training.plan import Plan, row_weights

_TEMPERATURES = np.geomspace(0.25, 32, 85)
_FRESH_EPOCHS = 8  # before a generated row comes again
# Real rows repeat and get overfitted, so calibration softens every score. Fresh rows must allow for that.
_GENERATED_TEMPERATURE = 2.25
_GENERATED_RANGE = (4000, 400_000)


def answer_task(plan: Plan) -> tuple[SingleModel, Task, Validation]:
    """Build the model that a plan describes, the task that trains it, and its validation."""
    settings, architecture = plan.settings, get_architecture(plan.settings.arch)
    keras.utils.set_random_seed(settings.seed)
    model = SingleModel(ModelSettings.within(settings), plan.metadata, plan.photo_inputs)
    network = model.network.full_model
    encoded = model.encoded(plan.training)
    set_initial_weights(network, settings, encoded.features)
    model.start_from(plan.start.metadata if plan.start else None, plan.initial_weights())
    validation = Validation(model, plan.validation)

    ids, shares = answer_targets(plan.training, plan.metadata.trainable_answers, soft=settings.targets == "soft")
    shares *= row_weights(plan.training, settings.person_weight)[:, None]
    own_rows = int(shares.any(axis=1).sum())
    if generated := _generated_rows(plan, model, encoded):
        encoded, ids, shares = _with_generated(generated, model, encoded, ids, shares)
    learnable = np.flatnonzero(shares.any(axis=1))

    def batch_of(positions: np.ndarray, shard: Shard) -> Batch:
        rows = learnable[positions]
        shard_rows = shard.of(rows)
        targets = {"answer_ids": ids[shard_rows], "answer_shares": shares[shard_rows]}
        if generated:
            targets["temperature"] = np.where(shard_rows < len(plan.training), 1, _GENERATED_TEMPERATURE).astype(
                np.float32
            )
        return shard.batch(encoded, rows) | targets

    def loss(batch: dict[str, tf.Tensor], shard: Shard) -> tf.Tensor:
        tokens = hide_words(batch["tokens"], settings.word_dropout)
        logits = network(as_inputs(network, batch | {"tokens": shard.of(tokens)}), training=True)
        logits = logits / batch["temperature"][:, None] if generated else logits
        mean = soft_cross_entropy(logits, batch["answer_ids"], batch["answer_shares"])
        return shard.part_of_mean(mean, tf.ones_like(tokens[:, 0]))

    batch_size = settings.batch_size or batch_size_for(own_rows, architecture.default_batch_size)
    pool = len(generated), min(len(generated), math.ceil(settings.absence * own_rows))
    batches = ShuffledBatches(encoded.photo[learnable], batch_size, settings.seed, batch_of, pool)
    epochs = epochs_for(batches.steps_per_epoch, architecture.default_epochs)
    task = Task(
        network, loss, batches, batches.steps_per_epoch, epochs, lambda: {"val_accuracy": validation.accuracy()}
    )
    return model, task, validation


def _generated_rows(plan: Plan, model: SingleModel, encoded: EncodedQuestions) -> list[GeneratedRow]:
    """Return the questions about present and absent things, which only a model with open answers gets."""
    settings, metadata = plan.settings, plan.metadata
    if not (settings.absence and metadata.is_open):
        return []
    count = int(np.clip(settings.absence * len(plan.training) * _FRESH_EPOCHS, *_GENERATED_RANGE))
    is_held_out = Mentions(plan.novel_words, nltk_english()) if plan.novel_words else lambda thing: False
    rows = generate_rows(model, plan.training, encoded, count, np.random.default_rng(settings.seed), is_held_out)
    log(f"generated {len(rows):,} questions about things that are, and are not, in the photos")
    return rows


def _with_generated(
    rows: Sequence[GeneratedRow], model: SingleModel, encoded: EncodedQuestions, ids: np.ndarray, shares: np.ndarray
) -> tuple[EncodedQuestions, np.ndarray, np.ndarray]:
    """Append generated rows to the encoded questions and to their targets."""
    photos, questions, answers, is_ruled_out = zip(*rows, strict=True)
    tokens = np.concatenate([encoded.tokens, model.metadata.vocabulary.encode(questions, model.max_words)])
    ids, shares = (np.pad(array, [(0, len(rows)), (0, 0)]) for array in (ids, shares))
    ids[-len(rows) :, 0] = [model.columns[answer] for answer in answers]
    shares[-len(rows) :, 0] = np.where(is_ruled_out, -1, 1)
    return EncodedQuestions(tokens, np.concatenate([encoded.photo, photos]), encoded.features), ids, shares


def soft_cross_entropy(logits: tf.Tensor, ids: tf.Tensor, shares: tf.Tensor) -> tf.Tensor:
    """Return the mean cross-entropy against soft targets. Answers whose logits are masked are ignored.

    `ids` and `shares` are (questions, distinct answers of a row), as `answer_targets` returns them. The sum of a
    row's shares is its weight. A row with one negative share rules that answer out, and any other is right.
    """
    shares *= tf.cast(tf.gather(tf.stop_gradient(logits), ids, batch_dims=1) > MASKED_LOGIT / 2, shares.dtype)
    weights = tf.reduce_sum(shares, axis=1)
    rows = tf.broadcast_to(tf.range(tf.shape(ids)[0])[:, None], tf.shape(ids))
    targets = tf.scatter_nd(
        tf.stack([rows, ids], axis=-1), tf.math.divide_no_nan(shares, weights[:, None]), tf.shape(logits)
    )
    losses = tf.nn.softmax_cross_entropy_with_logits(tf.stop_gradient(targets), logits)
    of_the_rest = -tf.math.log(1e-5 - tf.math.expm1(-losses))  # -log(1 - p), from -log(p)
    return tf.reduce_mean(tf.abs(weights) * tf.where(weights < 0, of_the_rest, losses))


def answer_targets(examples: Sequence[Example], answers: Sequence[str], soft: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return answer ids and their shares of the votes, both (examples, largest number of distinct answers).

    A row's shares sum to 1, or to 0 if the model can give none of its answers. A model's scores count as its votes.
    """
    id_of = {answer_key(answer): index for index, answer in enumerate(answers)}
    votes = []
    for example in examples:
        labels = example.answers if soft else [commonest_answer(example.answers)]
        weights: dict[int, float] = {}
        if any(answer_key(label) in id_of for label in labels):  # or a weak runner-up would stand for the answer
            for answer, weight in (soft and example.scores) or zip(labels, itertools.repeat(1)):
                if (index := id_of.get(answer_key(answer))) is not None:
                    weights[index] = weights.get(index, 0) + weight
        votes.append(weights)
    ids = np.zeros((len(examples), max(1, *map(len, votes))), np.int32)
    shares = np.zeros(ids.shape, np.float32)
    for row, weights in enumerate(votes):
        ids[row, : len(weights)], shares[row, : len(weights)] = list(weights), list(weights.values())
    return ids, shares / shares.sum(axis=1, keepdims=True).clip(1e-30)


class Validation:
    """Measures and calibrates a model on its validation rows."""

    def __init__(self, model: KerasModel, examples: Sequence[Example]) -> None:
        self._model, self._examples, self._encoded = model, examples, model.encoded(examples)

    def _best_answers(self, logits: np.ndarray) -> np.ndarray:
        """Return each row's column of the answer that a user would get."""
        metadata = self._model.metadata
        return (metadata.synonyms.merged(softmax(logits, axis=1)) if metadata.synonym_groups else logits).argmax(axis=1)

    def _accuracies(self, rows: np.ndarray, best: np.ndarray) -> np.ndarray:
        answers = [self._model.metadata.answers[column] for column in best]
        return score_answers([self._examples[row] for row in rows], answers)

    def accuracy(self) -> float:
        """Return the model's accuracy in percent."""
        batches = self._encoded.in_photo_order()
        logits = ((rows, self._model.logits(self._encoded.batch(rows))) for rows in batches)
        total = sum(self._accuracies(rows, self._best_answers(batch)).sum() for rows, batch in logits)
        return 100 * float(total) / len(self._examples)

    def calibrate(self) -> None:
        """Set the model's temperature. A route's temperature is folded into the weights of its last layer."""
        network = self._model.network
        self._model.temperature = shared = self._fit_temperature(np.ones(len(self._encoded), bool), 1.0)
        for name, is_routed in (network.routes(self._encoded.tokens) if network.routes else {}).items():
            layer, route_temperature = (
                network.full_model.get_layer(name),
                self._fit_temperature(np.asarray(is_routed), shared),
            )
            layer.set_weights([weight * (shared / route_temperature) for weight in layer.get_weights()])

    def _fit_temperature(self, mask: np.ndarray, prior: float) -> float:
        """Fit the softmax temperature on the rows in `mask`, by the log loss of the top score against accuracy."""
        loss = np.log(_TEMPERATURES / prior) ** 2 * 2  # a weak prior, which matters only for a few dozen rows
        for rows in filter(len, (rows[mask[rows]] for rows in self._encoded.in_photo_order())):
            logits = self._model.logits(self._encoded.batch(rows))
            best, group_of = self._best_answers(logits), self._model.metadata.synonyms.group_of
            accuracies, shifted = self._accuracies(rows, best), logits - logits.max(axis=1, keepdims=True)
            row, column = np.nonzero(group_of == group_of[best, None])  # each best answer, and its synonyms
            all_logits = tf.constant(shifted)
            for index, temperature in enumerate(_TEMPERATURES):
                total = tf.reduce_sum(tf.exp(all_logits / temperature), axis=1).numpy()
                top = (np.bincount(row, np.exp(shifted[row, column] / temperature)) / total).clip(1e-4, 1 - 1e-4)
                loss[index] -= accuracies @ np.log(top) + (1 - accuracies) @ np.log1p(-top)
        return round(float(_TEMPERATURES[loss.argmin()]), 4)
