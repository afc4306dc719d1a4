"""The task of learning to answer: its model, batches and loss, and the stages of its training."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vqa_tf.answering.batches import Batch, EncodedQuestions
from vqa_tf.answering.keras_model import SingleModel
from vqa_tf.core.console import log
from vqa_tf.core.graphs import as_inputs
from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.data.example import Example, model_labels
from vqa_tf.models import get_architecture
from vqa_tf.models.network import MASKED_LOGIT
from vqa_tf.settings.training import FitSettings, ModelSettings
from vqa_tf.text.answers import answer_key, commonest_answer
from vqa_tf.text.english import Mentions, nltk_english
from vqa_tf.training.absence import GeneratedRow, generate_rows
from vqa_tf.training.batches import Shard, ShuffledBatches, batch_size_for, hide_words
from vqa_tf.training.loop import Task, epochs_for, fit, set_initial_weights
from vqa_tf.training.plan import MIN_VALIDATION_ROWS, Plan, row_weights
from vqa_tf.training.runs import Run
from vqa_tf.training.validation import Validation, set_temperatures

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
    model.temperature = plan.start.temperature if plan.start else 1.0  # it stays if too few rows can calibrate it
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
    task = Task(network, loss, batches, batches.steps_per_epoch, epochs, validation.metrics, tolerance=plan.tolerance)
    return model, task, validation


def train_network(plan: Plan, run: Run) -> tuple[SingleModel, dict[str, Any]]:
    """Train a plan's network, and return it with the record of its training for the manifest."""
    model, task, validation = answer_task(plan)
    best = fit(task, plan.settings, run, "trial" if plan.learns_validation else "only")
    temperatures = validation.temperatures()
    if len(plan.validation) >= MIN_VALIDATION_ROWS:
        log(f"kept epoch {best['epoch']}: {best['val_accuracy']:.2f}% on {len(plan.validation):,} validation questions")
    elif plan.validation:
        log(f"{best['val_accuracy']:.2f}% on {len(plan.validation):,} validation questions, too few to choose an epoch")
    else:
        log(f"learnt from all {len(plan.training):,} rows, which are too few to hold some out for a score")
    if by_model := model_labels(plan.validation):
        log(f"on unchecked rows, that figure is agreement with {' and '.join(by_model)}, not accuracy")
    if plan.learns_validation:
        log("training again for that long, on all the rows")
        is_shorter = best["step"] < task.steps(plan.settings)
        settings = plan.settings.model_copy(update={"epochs": best["epoch"]} if is_shorter else {})
        model, task, _ = answer_task(replace(plan, settings=settings, training=plan.learnt, validation=[]))
        fit(task, settings, run, "final")
    set_temperatures(model, *temperatures)
    return model, training_record(plan) | {"best": best}


def training_record(plan: Plan) -> dict[str, Any]:
    """Return the settings and the numbers of rows that a manifest records."""
    rows: dict[str, object] = {"training_rows": len(plan.learnt), "validation_rows": len(plan.validation)}
    rows |= {"model_labelled_rows": by_model} if (by_model := model_labels(plan.learnt)) else {}
    return FitSettings.within(plan.settings).without_paths() | rows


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
