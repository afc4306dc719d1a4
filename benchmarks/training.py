"""Training and prediction at the thesis's sizes: width 512, 4,096 photo features, 1,000 answers, batch 500.

Models that read a grid have their default sizes.
"""

import itertools

import numpy as np
import torch
from torch.nn import functional

import vqa_tf
from benchmarks import torch_models
from benchmarks.inputs import FEATURE_SIZE, Inputs
from benchmarks.race import Contestant, race
from benchmarks.torch_grounded import Grounded
from benchmarks.torch_report_models import CoAttention, Mlp, Routed
from vqa_tf.core.graphs import without_autotune
from vqa_tf.data.reading import read_questions
from vqa_tf.models import get_architecture
from vqa_tf.settings.training import FitSettings
from vqa_tf.training.answer_task import answer_targets, answer_task
from vqa_tf.training.batches import shuffled_by_photo
from vqa_tf.training.loop import Task, training_step
from vqa_tf.training.optimizer import Optimizer
from vqa_tf.training.plan import Plan, plan_training

WIDTH, BATCH, RATE = 512, 500, 1e-3
SIZES = {"embedding_size": WIDTH, "lstm_size": WIDTH, "fusion_size": 2 * WIDTH, "batch_size": BATCH}
PEERS = {"1": torch_models.Architecture1, "2": torch_models.Architecture2}


def our_steps(task: Task, settings: FitSettings, rows: int) -> Contestant:
    """The product's own training step and input pipeline. `rows` is an epoch's."""
    step = training_step(task, Optimizer(settings, task.model.trainable_weights))
    batches, numbers = iter(without_autotune(task.batches(0))), itertools.count(1)

    def work() -> int:
        float(step(batches, RATE, next(numbers)))
        return rows // task.steps_per_epoch

    return work


def peer_for(plan: Plan) -> torch.nn.Module:
    own, metadata = plan.settings, plan.metadata
    channels = next(iter(plan.photo_inputs.shapes.values()))[-1]
    sizes = len(metadata.vocabulary), len(metadata.trainable_answers), channels
    match own.arch:
        case "mlp":
            return Mlp(*sizes, own.fusion_size, own.dropout)
        case "routed":
            return Routed(metadata.vocabulary.ids, *sizes[1:], own.fusion_size, own.dropout)
        case "coattention":
            return CoAttention(*sizes, own.lstm_size, own.attention_size, own.fusion_size, own.dropout)
        case "grounded":
            return Grounded(*sizes, own.lstm_size, own.fusion_size, own.dropout)
    return PEERS[own.arch](*sizes, WIDTH, own.dropout)


def contestants(arch: str, inputs: Inputs) -> dict[str, Contestant]:
    architecture = get_architecture(arch)
    if "grid" in architecture.parts:
        data = inputs.questions_with_grids(architecture.defaults.get("features", "vgg16"))
        same_rows = {"absence": 0} if architecture.is_grounded else {}  # the peer gets no generated ones
        plan = plan_training(data, {"arch": arch, "batch_size": architecture.default_batch_size} | same_rows)
    else:
        data, vectors = inputs.questions
        plan = plan_training(data, SIZES | {"arch": arch, "features": vectors})
    model, task, _ = answer_task(plan)
    encoded = model.encoded(plan.training)
    ids, shares = answer_targets(plan.training, plan.metadata.trainable_answers, soft=False)
    kept = shares[:, 0] > 0
    photo, answers = torch.from_numpy(encoded.photo[kept]), torch.from_numpy(ids[kept, 0]).long()
    # The peer holds all features in memory, and pays nothing for scaling them.
    features = [torch.from_numpy(rows[:]) for rows in encoded.features.values()]
    features = [part.flatten(1, 2) if part.dim() == 4 else part for part in features]
    peer = peer_for(plan)
    step = torch_models.stepper(peer)
    batches = torch_models.endless_buckets(encoded.tokens[kept], plan.settings.batch_size)

    if is_bag := arch in ("mlp", "routed"):
        order = torch.from_numpy(shuffled_by_photo(encoded.photo[kept], BATCH, np.random.default_rng(0)))
        all_tokens = torch.from_numpy(encoded.tokens[kept]).long()
        batches = itertools.cycle([(rows, all_tokens[rows]) for rows in order.split(BATCH)])

    def peer_steps() -> int:
        rows, tokens = next(batches)
        labels = answers[rows]
        if is_bag:
            given = tokens, *features, photo[rows]
        else:
            given = tokens, *(part.index_select(0, photo[rows]).float() for part in features)
        step(peer.loss(*given, labels) if arch == "routed" else functional.cross_entropy(peer(*given), labels), RATE)
        return len(rows)

    return {"vqa-tf": our_steps(task, plan.settings, int(kept.sum())), "PyTorch": peer_steps}


def train(arch: str, inputs: Inputs) -> float:
    return race("questions", contestants(arch, inputs), seconds=4)


def predict(inputs: Inputs) -> float:
    """From a file to a list of answers. Both sides use our reader and tokeniser; the peer's features are in memory."""
    data, vectors = inputs.questions
    model = vqa_tf.load_model(vqa_tf.train(data, **SIZES, features=vectors, steps=1, runs=inputs.scratch))
    vocabulary, answers = model.metadata.vocabulary, model.metadata.answers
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
