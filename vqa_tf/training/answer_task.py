"""Learning to answer: the model, batches and loss of a plan."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from vqa_tf.answering.batches import Batch
from vqa_tf.answering.keras_model import KerasModel, SingleModel
from vqa_tf.core.graphs import as_inputs
from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.data.example import Example
from vqa_tf.evaluation.rules import score_answers
from vqa_tf.models import get_architecture
from vqa_tf.models.network import MASKED_LOGIT
from vqa_tf.settings.training import ModelSettings
from vqa_tf.text.answers import answer_key, commonest_answer
from vqa_tf.training.batches import Shard, ShuffledBatches, batch_size_for, hide_words
from vqa_tf.training.loop import Task, epochs_for, set_initial_weights
from vqa_tf.training.plan import Plan


def answer_task(plan: Plan) -> tuple[SingleModel, Task, Validation]:
    settings, architecture = plan.settings, get_architecture(plan.settings.arch)
    keras.utils.set_random_seed(settings.seed)
    model = SingleModel(ModelSettings.within(settings), plan.metadata, plan.photo_inputs)
    network = model.network.full_model
    encoded = model.encoded(plan.training)
    set_initial_weights(network, settings, encoded.features)
    model.start_from(plan.start.metadata if plan.start else None, plan.first_weights())
    validation = Validation(model, plan.validation)

    ids, shares = answer_targets(plan.training, plan.metadata.trainable_answers, soft=settings.targets == "soft")
    learnable = np.flatnonzero(shares.any(axis=1))

    def batch_of(positions: np.ndarray, shard: Shard) -> Batch:
        rows = learnable[positions]
        own = shard.of(rows)
        return shard.batch(encoded, rows) | {"answer_ids": ids[own], "answer_shares": shares[own]}

    def loss(batch: dict[str, tf.Tensor], shard: Shard) -> tf.Tensor:
        tokens = hide_words(batch["tokens"], settings.word_dropout)
        logits = network(as_inputs(network, batch | {"tokens": shard.of(tokens)}), training=True)
        mean = soft_cross_entropy(logits, batch["answer_ids"], batch["answer_shares"])
        return shard.part_of_mean(mean, tf.ones_like(tokens[:, 0]))

    batch_size = settings.batch_size or batch_size_for(len(learnable), architecture.default_batch_size)
    batches = ShuffledBatches(encoded.photo[learnable], batch_size, settings.seed, batch_of)
    epochs = epochs_for(batches.steps_per_epoch, architecture.default_epochs)
    task = Task(
        network, loss, batches, batches.steps_per_epoch, epochs, lambda: {"val_accuracy": validation.accuracy()}
    )
    return model, task, validation


def soft_cross_entropy(logits: tf.Tensor, ids: tf.Tensor, shares: tf.Tensor) -> tf.Tensor:
    """`ids` and `shares` are (questions, answers given). An answer that the model rules out teaches nothing."""
    shares *= tf.cast(tf.gather(tf.stop_gradient(logits), ids, batch_dims=1) > MASKED_LOGIT / 2, shares.dtype)
    weights = tf.reduce_sum(shares, axis=1)
    rows = tf.broadcast_to(tf.range(tf.shape(ids)[0])[:, None], tf.shape(ids))
    targets = tf.scatter_nd(
        tf.stack([rows, ids], axis=-1), tf.math.divide_no_nan(shares, weights[:, None]), tf.shape(logits)
    )
    return tf.reduce_mean(weights * tf.nn.softmax_cross_entropy_with_logits(tf.stop_gradient(targets), logits))


def answer_targets(examples: Sequence[Example], answers: Sequence[str], soft: bool) -> tuple[np.ndarray, np.ndarray]:
    """Answer ids and their shares, both (examples, most different answers of a row).

    A row's shares sum to 1, or to 0 if the model can give none of its answers.
    """
    id_of = {answer_key(answer): index for index, answer in enumerate(answers)}
    votes = []
    for example in examples:
        given = example.answers if soft else [commonest_answer(example.answers)]
        votes.append([id_of[key] for key in map(answer_key, given) if key in id_of])
    ids = np.zeros((len(examples), max(1, *(len(set(row)) for row in votes))), np.int32)
    shares = np.zeros(ids.shape, np.float32)
    for row, voted in enumerate(votes):
        for column, (answer, count) in enumerate(Counter(voted).items()):
            ids[row, column], shares[row, column] = answer, count / len(voted)
    return ids, shares


_TEMPERATURES = np.geomspace(0.25, 32, 85)


class Validation:
    def __init__(self, model: KerasModel, examples: Sequence[Example]) -> None:
        self._model, self._examples, self._encoded = model, examples, model.encoded(examples)

    def _scores(self, rows: np.ndarray, logits: np.ndarray) -> np.ndarray:
        answers = [self._model.metadata.answers[best] for best in logits.argmax(axis=1)]
        return score_answers([self._examples[row] for row in rows], answers)

    def accuracy(self) -> float:
        batches = self._encoded.in_photo_order()
        total = sum(self._scores(rows, self._model.logits(self._encoded.batch(rows))).sum() for rows in batches)
        return 100 * float(total) / len(self._examples)

    def calibrate(self) -> None:
        """Sets the model's temperature. How a route's own differs from that goes into its last layer's weights."""
        network = self._model.network
        self._model.temperature = shared = self._best_temperature(np.ones(len(self._encoded), bool), 1.0)
        for name, takes in (network.routes(self._encoded.tokens) if network.routes else {}).items():
            layer, own = network.full_model.get_layer(name), self._best_temperature(np.asarray(takes), shared)
            layer.set_weights([weight * (shared / own) for weight in layer.get_weights()])

    def _best_temperature(self, counted: np.ndarray, likely: float) -> float:
        """The one at which the top answer's score best foretells its marks, on the `counted` rows."""
        loss = np.log(_TEMPERATURES / likely) ** 2 * 2  # a weak pull, which matters only for a few dozen rows
        for rows in filter(len, (rows[counted[rows]] for rows in self._encoded.in_photo_order())):
            logits = self._model.logits(self._encoded.batch(rows))
            marks, below_best = (self._scores(rows, logits), tf.constant(logits - logits.max(axis=1, keepdims=True)))
            for index, temperature in enumerate(_TEMPERATURES):
                top = (1 / tf.reduce_sum(tf.exp(below_best / temperature), axis=1)).numpy().clip(1e-4, 1 - 1e-4)
                loss[index] -= marks @ np.log(top) + (1 - marks) @ np.log1p(-top)
        return round(float(_TEMPERATURES[loss.argmin()]), 4)
