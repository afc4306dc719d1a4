"""The `verify` command, which runs an export in a new process and compares it with its source model."""

import itertools
import random
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from vqa_tf.answering.exports import newest_version
from vqa_tf.answering.folder import load_folder
from vqa_tf.answering.keras_model import KerasModel
from vqa_tf.answering.loading import model_folder
from vqa_tf.answering.web import joined_file
from vqa_tf.core.arrays import factorize
from vqa_tf.core.errors import UserError
from vqa_tf.core.manifest import MANIFEST, READY, load_manifest, possible_digests, read_manifest
from vqa_tf.core.outputs import scratch_folder, write_json
from vqa_tf.data.checking import valid_examples
from vqa_tf.data.example import Example
from vqa_tf.data.reading import read_questions
from vqa_tf.evaluation.rules import score_answers
from vqa_tf.evaluation.summary import percent
from vqa_tf.exports import probe
from vqa_tf.exports.description import generated_cases
from vqa_tf.exports.web.chromium import NoBrowserError, run_in_chromium
from vqa_tf.settings.answering import CaseSettings, VerifySettings
from vqa_tf.settings.options import VerifyOptions
from vqa_tf.text.tokenizer import SPECIAL_WORDS

MIN_AGREEMENT = 99.0
MIN_FEATURE_AGREEMENT = 99.9
MAX_ACCURACY_CHANGE = 0.3
MAX_MEAN_SCORE_ERROR = 0.02
NEAR_TIE, NEAR_TIE_FROM_FEATURES = 0.05, 0.001
_GENERATED_CASES = 24
_PREFIXES = ("What is the", "What color is the", "How many", "Is there a", "Where is the", "")


def agreement(source: np.ndarray, exported: np.ndarray, tie: float = 0) -> float:
    """Return the percentage of rows where the export gives the source's answer, or one within `tie` of its score."""
    top_scores = np.take_along_axis(source, exported.argmax(axis=1)[:, None], axis=1)[:, 0]
    return round(100 * float(np.mean(source.max(axis=1) - top_scores <= tie)), 2)


@dataclass(frozen=True)
class Verification:
    """The result of comparing an export with its source model. Agreements and accuracies are in percent."""

    export: str
    format: str
    precision: dict[str, str]
    cases: int
    generated: bool
    """True if no data was given, so that the cases were generated."""
    agreement: float
    agreement_but_for_ties: float
    agreement_from_features: float | None
    mean_score_error: float
    """The mean over rows of each row's largest score difference."""
    max_score_error: float
    source_accuracy: float | None
    accuracy: float | None
    megabytes: float
    latency_ms: float
    """The median time from a photo's file to one answer."""
    passed: bool
    checked: str | None = None
    """For a web export, what was run and where."""

    @property
    def keeps_the_answers(self) -> bool:
        """True if it passed, agrees even with near ties counted as different, and has almost the same accuracy."""
        change = abs((self.accuracy or 0) - (self.source_accuracy or 0))
        return self.passed and self.agreement >= MIN_AGREEMENT and change <= MAX_ACCURACY_CHANGE + 1e-9

    def __str__(self) -> str:
        precision = ", ".join(f"{part} {value}" for part, value in self.precision.items())
        kind = f"{self.format} ({precision})" if precision else self.format
        lines = [
            f"{self.export}: {kind} {'verified' if self.passed else 'FAILED'}"
            f" on {self.cases:,} {'generated cases' if self.generated else 'questions'}",
            f"  same answer    {self.agreement:.2f}% ({self.agreement_but_for_ties:.2f}% ignoring near ties)",
            f"  score error    {self.mean_score_error:.4f} on average, {self.max_score_error:.4f} at most",
        ]
        if self.agreement_from_features is not None:
            lines.append(f"  from features  {self.agreement_from_features:.2f}% the same")
        if self.accuracy is not None:
            lines.append(f"  accuracy       {self.accuracy:.2f}; the source model has {self.source_accuracy:.2f}")
        lines += [f"  size           {self.megabytes:.1f} MB", f"  latency        {self.latency_ms:.1f} ms"]
        if self.checked:
            lines.append(f"  checked        {self.checked}")
        return "\n".join(lines)


def verify(export: str | Path, data: str | Path | None = None, **options: Unpack[VerifyOptions]) -> Verification:
    """Compare an export's answers with those of its source model.

    Args:
        export: The export's folder.
        data: A file of questions to compare on. By default, generated cases.
        **options: The command's options, such as `model` and `rows`.

    Returns:
        The comparison. An export that answers differently has `passed` false, and does not raise an error.

    Example:
        >>> vqa_tf.verify("phone", "test.csv").passed
        True
    """
    settings = VerifySettings.of(options)
    read_manifest(Path(export), "savedmodel", "tflite", "web")
    folder = newest_version(Path(export))
    origin = load_manifest(folder)["source"]
    source = model_folder(settings.model) if settings.model else (folder / origin["folder"]).resolve()
    if not settings.model and not (source / MANIFEST).is_file():
        raise UserError(f"The model that {export} was made from is no longer at {source}; give it with --model.")
    model = load_folder(source, settings.precomputed)
    if origin["digest"] not in possible_digests(source):
        if source.resolve() == READY.resolve():
            raise UserError(
                f"The ready model that {export} was made from has since been replaced, so the two cannot be compared; "
                "the export still works, or export the new ready model."
            )
        raise UserError(f"{export} was not made from {source}; give its own source with --model.")
    with scratch_folder() as scratch:
        return Reference(model.keras_model, source, Path(data) if data else None, settings, scratch).compare(folder)


class Reference:
    """A source model's scores on some cases, which it leaves in `scratch` to compare any number of exports on."""

    def __init__(
        self, model: KerasModel, source: Path, data: Path | None, settings: CaseSettings, scratch: Path
    ) -> None:
        self._scratch, self._generated = scratch, data is None
        precomputed = settings.precomputed
        if data:
            self._examples = _sample(
                valid_examples([read_questions(data, settings)], model.photo_inputs.bad_photos)[0], settings.rows
            )
        else:
            self._examples, vector_file = _generated(model, scratch)
            if vector_file:
                model, precomputed = load_folder(source, vector_file).keras_model, vector_file
        self._model = model
        self._scores = np.zeros((len(self._examples), len(model.answers)), np.float32)
        for rows, scores in model.score_examples(self._examples):
            self._scores[rows] = scores

        images, photo = factorize(example.image for example in self._examples)
        features = {name: rows[:] for name, rows in model.photo_inputs.stored(images).items()}
        np.savez(scratch / probe.FEATURES, allow_pickle=False, photo=photo, **features)
        pairs = [(str(example.image), example.question) for example in self._examples]
        write_json(scratch / probe.JOB, {"rows": pairs, "precomputed": precomputed and str(precomputed)})

    def _run_in_python(self, folder: Path) -> dict[str, Any]:
        # -P: a file in the working folder must not stand in for a module.
        command = [sys.executable, "-P", "-m", probe.__name__, str(folder), str(self._scratch)]
        run = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if run.returncode:
            cause = run.stderr.strip().rpartition("\n")[2] or f"exit status {run.returncode}"
            raise UserError(f"The export does not run in a new process: {cause}")
        with np.load(self._scratch / probe.RESULT) as file:
            return dict(file)

    def _run_site(self, folder: Path) -> dict[str, Any]:
        manifest = load_manifest(folder, "web")
        for name in manifest["files"]:
            joined_file(folder, manifest, name)
        try:
            run = run_in_chromium(folder, self._examples)
        except NoBrowserError as reason:
            checked = f"the checksums, and the model in LiteRT for Python; no JavaScript was run, since {reason}"
            return self._run_in_python(folder) | {"checked": checked}
        checked = f"the checksums, and the JavaScript module with its self-test in headless Chromium {run.version}"
        return {"scores": run.scores, "latency": run.latency_ms, "checked": checked}

    def compare(self, folder: Path, name: Path | None = None) -> Verification:
        """Run the export in `folder` and compare it. `name` is what to call it, if it is still in a scratch folder."""
        manifest = read_manifest(folder)
        result = self._run_site(folder) if manifest["kind"] == "web" else self._run_in_python(folder)
        source, scores, from_features = self._scores, result["scores"], result.get("scores_from_features")
        if scores.shape != source.shape:
            raise UserError(f"{folder} has other answers than its source model; export it again.")
        errors = np.abs(scores - source).max(axis=1)
        but_for_ties = agreement(source, scores, NEAR_TIE)
        passed = but_for_ties >= MIN_AGREEMENT and errors.mean() <= MAX_MEAN_SCORE_ERROR
        if from_features is not None:
            close = agreement(source, from_features, NEAR_TIE_FROM_FEATURES)
            passed = passed and close >= MIN_FEATURE_AGREEMENT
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
            checked=result.get("checked"),
        )

    def _accuracy(self, scores: np.ndarray) -> float | None:
        rankings = self._model.rank(scores, [example.choices for example in self._examples], top=1)
        answered = [pair for pair in zip(self._examples, rankings, strict=True) if pair[0].answers]
        answers = [ranking.candidates[0].answer if ranking.candidates else "" for _, ranking in answered]
        return percent(score_answers([example for example, _ in answered], answers))


def _sample(examples: Sequence[Example], max_rows: int) -> list[Example]:
    """Sample rows by whole photos, since the backbone takes most of the time."""
    images, photo = factorize(example.image for example in examples)
    order = np.argsort(np.random.default_rng(0).permutation(len(images))[photo], kind="stable")
    return [examples[row] for row in order[:max_rows]]


def _generated(model: KerasModel, scratch: Path) -> tuple[list[Example], Path | None]:
    """Write generated cases as files, with a file of random vectors if the model takes precomputed ones."""
    sizes = {source.shapes["vector"][0] for source in model.photo_inputs.sources if not source.preprocessing}
    if len(sizes) > 1:
        raise UserError(
            "A model on several files of precomputed vectors can only be checked on real rows; give --data."
        )
    # Random words of the vocabulary test more of the model than stock questions do. They stay in `scratch`.
    words, rng = model.metadata.vocabulary.words[len(SPECIAL_WORDS) :], random.Random(0)
    prefixes = itertools.islice(itertools.cycle(_PREFIXES), _GENERATED_CASES)
    questions = [" ".join([*prefix.split(), *rng.choices(words, k=rng.randint(1, 4))]) for prefix in prefixes]
    cases = generated_cases(questions, {"any": {"size": max(sizes)}} if sizes else {})
    examples = [Example(index, scratch / f"{index}.jpg", case.question) for index, case in enumerate(cases)]
    for example, case in zip(examples, cases, strict=True):
        example.image.write_bytes(case.jpeg)
    if not sizes:
        return examples, None
    names = [example.image.name for example in examples]
    np.savez(scratch / "vectors.npz", names=names, features=[case.vectors["any"] for case in cases])
    return examples, scratch / "vectors.npz"
