"""The `train` command, which turns a file of questions into a model folder."""

from pathlib import Path
from typing import Unpack

from vqa_tf.answering.folder import ModelFolder, load_folder
from vqa_tf.core.console import log
from vqa_tf.features.precomputed import PrecomputedFeatures
from vqa_tf.settings.options import TrainOptions
from vqa_tf.training.plan import Plan, plan_training
from vqa_tf.training.runs import Run, join_workers


def train(data: str | Path, **options: Unpack[TrainOptions]) -> Path:
    """Train a model. Calling it again resumes an interrupted run, and leaves a finished one as it is.

    With a grounded model as `init`, the rows are added to it, and its answers to other questions stay as they are.

    Args:
        data: A file of photos, questions and answers.
        **options: The command's options, such as `arch`, `features` and `out`.

    Returns:
        The model's folder.

    Example:
        >>> vqa_tf.train("train.csv", init="ready", out="runs/shop")
        PosixPath('runs/shop')
    """
    workers = join_workers()
    plan = plan_training(Path(data), options)
    run = Run(plan.settings, f"arch {plan.settings.arch} {Path(plan.settings.features).stem}", plan.job, workers)
    if run.is_finished():
        return run.folder

    # Only now, so that a mistake in the input is reported without the wait for TensorFlow.
    from vqa_tf.training.answer_task import train_network
    from vqa_tf.training.lessons.lesson import learn_rows
    from vqa_tf.training.lessons.report import log_changes

    old = _old_model(plan)
    if old and not plan.is_lesson:
        cure = "; leave --answers out to keep them" if plan.metadata.groups.trained else ""
        log(f"this changes the old model's weights, so its answers to other questions may be lost{cure}")
    with run.claimed():
        model, training = learn_rows(plan, old, run) if old and plan.is_lesson else train_network(plan, run)
        run.write(lambda folder: model.save(folder, training))
    if old and workers.is_chief:
        log_changes(old, model, plan.learnt, plan.validation if plan.settings.val else ())
    return run.folder


def _old_model(plan: Plan) -> ModelFolder | None:
    """Open the model that `--init` names, with the run's file of vectors if it has one. An autoencoder is no model."""
    if not plan.start or plan.start.kind == "autoencoder":
        return None
    files = [Path(source.name) for source in plan.photo_inputs.sources if isinstance(source, PrecomputedFeatures)]
    return load_folder(plan.start.folder, files[0] if len(files) == 1 else None)
