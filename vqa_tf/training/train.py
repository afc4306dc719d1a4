"""The `train` command, which turns a file of questions into a model folder."""

from pathlib import Path
from typing import Unpack

from vqa_tf.core.console import log
from vqa_tf.data.example import model_labels
from vqa_tf.settings.options import TrainOptions
from vqa_tf.settings.training import FitSettings
from vqa_tf.training.plan import plan_training
from vqa_tf.training.runs import Run, join_workers


def train(data: str | Path, **options: Unpack[TrainOptions]) -> Path:
    """Train a model. Calling it again resumes an interrupted run, and leaves a finished one as it is.

    Args:
        data: A file of photos, questions and answers.
        **options: The command's options, such as `arch`, `features` and `out`.

    Returns:
        The model's folder.

    Example:
        >>> vqa_tf.train("train.csv", features="mobilenet", out="runs/shop")
        PosixPath('runs/shop')
    """
    workers = join_workers()
    plan = plan_training(Path(data), options)
    run = Run(plan.settings, f"arch {plan.settings.arch} {Path(plan.settings.features).stem}", plan.job, workers)
    if run.is_finished():
        return run.folder

    # Only now, so that a mistake in the input is reported without the wait for TensorFlow.
    from vqa_tf.training.answer_task import answer_task
    from vqa_tf.training.loop import fit

    with run.claimed():
        model, task, validation = answer_task(plan)
        best = fit(task, plan.settings, run)
        validation.calibrate()
        rows: dict[str, object] = {"training_rows": len(plan.training), "validation_rows": len(plan.validation)}
        rows |= {"model_labelled_rows": by_model} if (by_model := model_labels(plan.training)) else {}
        training = FitSettings.within(plan.settings).without_paths() | rows | {"best": best}
        run.write(lambda folder: model.save(folder, training))
    log(f"kept epoch {best['epoch']}: {best['val_accuracy']:.2f}% on {len(plan.validation):,} validation questions")
    if by_model := model_labels(plan.validation):
        log(f"on unchecked rows, that figure is agreement with {' and '.join(by_model)}, not accuracy")
    return run.folder
