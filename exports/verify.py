"""`verify`: compare an export, run in a new process, with its source model."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vqa_tf.answering.choosing import Chooser
from vqa_tf.answering.export_answerer import versions
from vqa_tf.errors import UserError
from vqa_tf.evaluation.rules import score_answers
from vqa_tf.evaluation.statistics import percent
from vqa_tf.examples.example import Example
from vqa_tf.examples.reading import read_questions
from vqa_tf.exports import probe, verification
from vqa_tf.exports.generated_cases import generated_cases
from vqa_tf.exports.verification import Verification, agreement
from vqa_tf.files import write_json
from vqa_tf.hashing import folder_digest
from vqa_tf.manifest import MANIFEST, damage_named, read_manifest
from vqa_tf.model_names import model_folder
from vqa_tf.models.fusion import load_trained
from vqa_tf.models.model import Model
from vqa_tf.numbering import number_distinct
from vqa_tf.scratch import scratch_folder
from vqa_tf.settings.exporting import CaseSettings, VerifySettings

_GENERATED_CASES = 24


def verify(export: str | Path, data: str | Path | None = None, **settings: Any) -> Verification:
    """On the rows of `data`, else on generated cases. `settings` are `VerifySettings`."""
    chosen = VerifySettings.of(settings)
    read_manifest(Path(export), "savedmodel", "tflite")
    folder = [Path(export), *versions(Path(export))][-1]
    with damage_named(folder):
        origin = read_manifest(folder)["source"]
    source = model_folder(chosen.model) if chosen.model else (folder / origin["folder"]).resolve()
    if not chosen.model and not (source / MANIFEST).is_file():
        raise UserError(f"The model that {export} was made from is no longer at {source}; give it with --model.")
    model = load_trained(source, chosen.precomputed)
    if folder_digest(source) != origin["digest"]:
        raise UserError(f"{export} was not made from {source}; give its own source with --model.")
    with scratch_folder() as scratch:
        return Reference(model, source, Path(data) if data else None, chosen, scratch).compare(folder)


class Reference:
    """A source model's scores on some cases, left in `scratch` for any number of exports to be held against."""

    def __init__(self, model: Model, source: Path, data: Path | None, settings: CaseSettings, scratch: Path) -> None:
        self._scratch, self._generated = scratch, data is None
        precomputed = settings.precomputed
        if data:
            self._examples = _sample(model.checked(read_questions(data, settings)), settings.rows)
        else:
            self._examples, made_up = _generated(model, scratch)
            if made_up:
                model, precomputed = load_trained(source, made_up), made_up
        self._answers = model.knowledge.answers
        self._scores = np.zeros((len(self._examples), len(self._answers)), np.float32)
        for rows, scores in model.score_examples(self._examples):
            self._scores[rows] = scores

        images, photo = number_distinct(example.image for example in self._examples)
        features = {name: rows[:] for name, rows in model.photo_inputs.stored(images).items()}
        np.savez(scratch / probe.FEATURES, allow_pickle=False, photo=photo, **features)
        asked = [(str(example.image), example.question) for example in self._examples]
        write_json(scratch / probe.JOB, {"rows": asked, "precomputed": precomputed and str(precomputed)})

    def compare(self, folder: Path, name: Path | None = None) -> Verification:
        """`name` is what to call the export, if it is still in a scratch folder."""
        # -P: a file in the working folder must not stand in for a module.
        command = [sys.executable, "-P", "-m", probe.__name__, str(folder), str(self._scratch)]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        if run.returncode:
            cause = run.stderr.strip().rpartition("\n")[2] or f"exit status {run.returncode}"
            raise UserError(f"The export does not run in a new process: {cause}")
        with np.load(self._scratch / probe.RESULT) as file:
            result = dict(file)
        source, scores, from_features = self._scores, result["scores"], result.get("scores_from_features")
        if scores.shape != source.shape:
            raise UserError(f"{folder} has other answers than its source model; export it again.")
        errors = np.abs(scores - source).max(axis=1)
        but_for_ties = agreement(source, scores, verification.NEAR_TIE)
        passed = but_for_ties >= verification.LEAST_AGREEMENT and errors.mean() <= verification.MOST_MEAN_SCORE_ERROR
        if from_features is not None:
            close = agreement(source, from_features, verification.NEAR_TIE_FROM_FEATURES)
            passed = passed and close >= verification.LEAST_FEATURE_AGREEMENT
        manifest = read_manifest(folder)
        return Verification(
            export=str(name or folder),
            format=manifest["kind"],
            precision=manifest.get("precision", {}),
            cases=len(source),
            generated=self._generated,
            agreement=agreement(source, scores),
            agreement_but_for_ties=but_for_ties,
            agreement_from_features=None if from_features is None else agreement(source, from_features),
            mean_score_error=round(float(errors.mean()), 6),
            max_score_error=round(float(errors.max()), 6),
            source_accuracy=self._accuracy(source),
            accuracy=self._accuracy(scores),
            megabytes=round(sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6, 2),
            latency_ms=round(float(result["latency"]), 2),
            passed=bool(passed),
        )

    def _accuracy(self, scores: np.ndarray) -> float | None:
        chooser = Chooser(self._answers)
        answered = [(example, row) for example, row in zip(self._examples, scores, strict=True) if example.answers]
        answers = [
            "".join(answer for answer, _ in chooser.ranked(row, example.choices, 1)) for example, row in answered
        ]
        return percent(score_answers([example for example, _ in answered], answers))


def _sample(examples: Sequence[Example], most: int) -> list[Example]:
    """Whole photos at random, since the backbone is the cost."""
    images, photo = number_distinct(example.image for example in examples)
    order = np.argsort(np.random.default_rng(0).permutation(len(images))[photo], kind="stable")
    return [examples[row] for row in order[:most]]


def _generated(model: Model, scratch: Path) -> tuple[list[Example], Path | None]:
    """Cases as files, and a file of made-up vectors for them if the model takes precomputed ones."""
    sizes = {source.shapes["vector"][0] for source in model.photo_inputs.sources if not source.preparation}
    if len(sizes) > 1:
        raise UserError(
            "A model on several files of precomputed vectors can only be checked on real rows; give --data."
        )
    cases = generated_cases(
        _GENERATED_CASES, model.knowledge.vocabulary, {"any": {"size": max(sizes)}} if sizes else {}
    )
    examples = [Example(index, scratch / f"{index}.jpg", case.question) for index, case in enumerate(cases)]
    for example, case in zip(examples, cases, strict=True):
        example.image.write_bytes(case.jpeg)
    if not sizes:
        return examples, None
    names = [example.image.name for example in examples]
    np.savez(scratch / "vectors.npz", names=names, features=[case.vectors["any"] for case in cases])
    return examples, scratch / "vectors.npz"
