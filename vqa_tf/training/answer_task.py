"""Learning to answer: the model, batches and loss of a plan."""

import numpy as np

from vqa_tf.models.architectures import ARCHITECTURES
from vqa_tf.models.batches import Batch
from vqa_tf.models.graph_function import as_inputs
from vqa_tf.models.model import SingleModel
from vqa_tf.models.network import RULED_OUT
from vqa_tf.settings.model import ModelSettings
from vqa_tf.tensorflow_setup import keras, tf
from vqa_tf.training.batch_order import ShuffledBatches, batch_size_for
from vqa_tf.training.fitting import Task, epochs_for
from vqa_tf.training.initial_weights import set_initial_weights
from vqa_tf.training.plan import Plan
from vqa_tf.training.shard import Shard
from vqa_tf.training.targets import answer_targets
from vqa_tf.training.validation import Validation
from vqa_tf.training.word_dropout import hide_words


def answer_task(plan: Plan) -> tuple[SingleModel, Task, Validation]:
    settings, architecture = plan.settings, ARCHITECTURES[plan.settings.arch]
    keras.utils.set_random_seed(settings.seed)
    model = SingleModel(ModelSettings.within(settings), plan.knowledge, plan.photo_inputs)
    network = model.network.whole
    encoded = model.encoded(plan.training)
    set_initial_weights(network, settings, encoded.features)
    model.start_from(plan.start.knowledge if plan.start else None, plan.first_weights())
    validation = Validation(model, plan.validation)

    ids, shares = answer_targets(plan.training, plan.knowledge.trainable_answers, soft=settings.targets == "soft")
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

    batch_size = settings.batch_size or batch_size_for(len(learnable), architecture.usual_batch)
    batches = ShuffledBatches(encoded.photo[learnable], batch_size, settings.seed, batch_of)
    epochs = epochs_for(batches.steps_per_epoch, architecture.usual_epochs)
    task = Task(
        network, loss, batches, batches.steps_per_epoch, epochs, lambda: {"val_accuracy": validation.accuracy()}
    )
    return model, task, validation


def soft_cross_entropy(logits: tf.Tensor, ids: tf.Tensor, shares: tf.Tensor) -> tf.Tensor:
    """`ids` and `shares` are (questions, answers given). An answer that the model rules out teaches nothing."""
    shares *= tf.cast(tf.gather(tf.stop_gradient(logits), ids, batch_dims=1) > RULED_OUT / 2, shares.dtype)
    weights = tf.reduce_sum(shares, axis=1)
    rows = tf.broadcast_to(tf.range(tf.shape(ids)[0])[:, None], tf.shape(ids))
    targets = tf.scatter_nd(
        tf.stack([rows, ids], axis=-1), tf.math.divide_no_nan(shares, weights[:, None]), tf.shape(logits)
    )
    return tf.reduce_mean(weights * tf.nn.softmax_cross_entropy_with_logits(tf.stop_gradient(targets), logits))
