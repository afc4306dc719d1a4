"""Training and prediction at the thesis's sizes: width 512, 4,096 photo features, 1,000 answers, batch 500."""

import itertools

import numpy as np
import torch

import vqa_tf
from benchmarks import torch_models
from benchmarks.inputs import FEATURE_SIZE, Inputs
from benchmarks.race import Contestant, race
from vqa_tf.datasets import untuned
from vqa_tf.examples.reading import read_questions
from vqa_tf.settings.fitting import FitSettings
from vqa_tf.training.answer_task import answer_task
from vqa_tf.training.fitting import Task, training_step
from vqa_tf.training.optimizer import Optimizer
from vqa_tf.training.plan import plan_training
from vqa_tf.training.targets import answer_targets

WIDTH, BATCH, RATE = 512, 500, 1e-3
SIZES = {"embedding_size": WIDTH, "lstm_size": WIDTH, "fusion_size": 2 * WIDTH, "batch_size": BATCH}
PEERS = {"1": torch_models.Architecture1, "2": torch_models.Architecture2}


def our_steps(task: Task, settings: FitSettings, rows: int) -> Contestant:
    """The product's own training step and input pipeline. `rows` is an epoch's."""
    step = training_step(task, Optimizer(settings, task.model.trainable_weights))
    batches, numbers = iter(untuned(task.batches(0))), itertools.count(1)

    def work() -> int:
        float(step(batches, RATE, next(numbers)))
        return rows // task.steps_per_epoch

    return work


def train(arch: str, inputs: Inputs) -> float:
    data, vectors = inputs.questions
    plan = plan_training(data, SIZES | {"arch": arch, "features": vectors})
    model, task, _ = answer_task(plan)
    encoded = model.encoded(plan.training)
    ids, shares = answer_targets(plan.training, plan.knowledge.answers, soft=False)
    kept = shares[:, 0] > 0
    features, photo, answers = (
        torch.from_numpy(x) for x in (encoded.features["vector_0"][:], encoded.photo[kept], ids[kept, 0])
    )
    peer = PEERS[arch](
        len(plan.knowledge.vocabulary), len(plan.knowledge.answers), FEATURE_SIZE, WIDTH, plan.settings.dropout
    )
    step, batches = torch_models.stepper(peer), torch_models.endless_buckets(encoded.tokens[kept], BATCH)

    def peer_steps() -> int:
        rows, tokens = next(batches)
        step(torch.nn.functional.cross_entropy(peer(tokens, features[photo[rows]]), answers[rows].long()), RATE)
        return len(rows)

    return race(
        "questions", {"vqa-tf": our_steps(task, plan.settings, int(kept.sum())), "PyTorch": peer_steps}, seconds=5
    )


def predict(inputs: Inputs) -> float:
    """From a file to a list of answers. Both sides use our reader and tokeniser; the peer's features are in memory."""
    data, vectors = inputs.questions
    model = vqa_tf.load_model(vqa_tf.train(data, **SIZES, features=vectors, steps=1, runs=inputs.scratch))
    vocabulary, answers = model.knowledge.vocabulary, model.knowledge.answers
    peer = PEERS["1"](len(vocabulary), len(answers), FEATURE_SIZE, WIDTH, 0).eval()
    features = torch.from_numpy(np.load(vectors)["features"])

    @torch.inference_mode()
    def peer_predicts() -> int:
        examples = read_questions(data).examples
        tokens = vocabulary.encode([example.question for example in examples], model.max_words)
        photo, best = torch.tensor([int(example.image.stem) for example in examples]), torch.zeros(len(examples)).long()
        for rows, batch in torch_models.buckets(tokens, BATCH, np.random.default_rng(0)):
            best[rows] = peer(batch, features[photo[rows]]).argmax(1)
        return len([answers[index] for index in best.tolist()])

    return race("questions", {"vqa-tf": lambda: len(vqa_tf.predict(data, model)), "PyTorch": peer_predicts}, seconds=0)
