"""The `export` command, which writes a SavedModel or a TFLite bundle and keeps it only if it passes verification."""

from pathlib import Path
from typing import Unpack

from vqa_tf.answering.exports import versions
from vqa_tf.answering.folder import load_folder
from vqa_tf.answering.keras_model import KerasModel
from vqa_tf.answering.loading import model_folder
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.graphs import disk_errors_as_os_errors
from vqa_tf.core.manifest import MANIFEST, load_manifest, manifest_matches, possible_digests, write_manifest
from vqa_tf.core.outputs import check_empty, check_writable, new_folder, scratch_folder
from vqa_tf.exports.description import STOCK_QUESTIONS, describe, generated_cases
from vqa_tf.exports.saved_model import write_saved_model, write_serving_files, write_warm_up
from vqa_tf.exports.tflite_bundle import BundleWriter
from vqa_tf.exports.verify import Reference, Verification
from vqa_tf.settings.answering import ExportSettings
from vqa_tf.settings.options import ExportOptions

_WARM_UP_CASES = 2
_SMALLEST_FIRST = (  # the photo model's precision, and the answering model's
    ("int8", "int8"),
    ("int8", "float16"),
    ("float16", "int8"),
    ("float16", "float16"),
    ("float32", "float32"),
)


def export(model: str | Path | None, *, format: str, out: str | Path, **options: Unpack[ExportOptions]) -> Verification:
    """Export a model, and verify that the export answers as the model does.

    Args:
        model: A model folder. With None, the newest run or else the ready model.
        format: "savedmodel" for TF Serving, or "tflite" for a phone.
        out: The folder to write. An existing SavedModel export gets a new version.
        **options: The command's options, such as `data` and `precision`.

    Returns:
        The result of the verification.

    Raises:
        UserError: The export failed verification. A new one is then not kept.

    Example:
        >>> vqa_tf.export("runs/shop", format="tflite", out="phone", data="test.csv").passed
        True
    """
    settings, source, out, format = ExportSettings.of(options), model_folder(model), Path(out), format.lower()
    if format not in ("savedmodel", "tflite"):
        raise UserError(f"--format must be savedmodel or tflite, not {format!r}.")
    if format == "savedmodel" and settings.precision not in (None, "float32"):
        raise UserError("A SavedModel is always float32; --precision is for --format tflite.")
    if not manifest_matches(out, {"kind": format}):
        check_empty(out)
        check_writable(out)
    trained = load_folder(source, settings.precomputed).keras_model
    with scratch_folder() as scratch:
        reference = Reference(trained, source, settings.data, settings, scratch)
        if format == "savedmodel":
            result = _export_saved_model(trained, source, out, reference)
        else:
            result = _export_bundle(trained, source, out, reference, settings)
    log(
        f"{out} holds the words of your questions and answers, names included; "
        "read its vocabulary.json and answers.json before you share it"
    )
    return result


def _check_passed(result: Verification, advice: str) -> Verification:
    if not result.passed:
        raise UserError(f"{result}\nThe export does not answer as its source model does{advice}.")
    return result


def _is_export_of(folder: Path, source: Path) -> bool:
    if not (folder / MANIFEST).is_file():
        return False
    return load_manifest(folder, check_files=False)["source"]["digest"] in possible_digests(source)


def _export_saved_model(model: KerasModel, source: Path, out: Path, reference: Reference) -> Verification:
    numbers = [int(path.name) for path in out.glob("*") if path.name.isdecimal()]
    version = out / str(max(numbers, default=0) + 1)
    description = describe(model, source, version)
    if (earlier := versions(out)) and _is_export_of(earlier[-1], source):
        log(f"{earlier[-1]} is already this model")
        return _check_passed(reference.compare(earlier[-1]), "; remove it and export again")

    def write_version(folder: Path) -> Verification:
        with disk_errors_as_os_errors():
            write_saved_model(model, folder)
            write_warm_up(folder, generated_cases(STOCK_QUESTIONS[:_WARM_UP_CASES], description["vectors"]))
        model.metadata.save(folder)
        write_manifest(folder, "savedmodel", description)
        return _check_passed(reference.compare(folder, version), ", so it was not kept")

    if (out / MANIFEST).exists():
        with new_folder(version) as scratch:
            return write_version(scratch)
    with new_folder(out) as scratch:
        write_serving_files(scratch)
        write_manifest(scratch, "savedmodel", {})
        return write_version(scratch / version.name)


def _export_bundle(
    model: KerasModel, source: Path, out: Path, reference: Reference, settings: ExportSettings
) -> Verification:
    """Write the bundle at the requested precision or, given data, at the smallest that keeps the answers."""
    requested = {"asked_precision": settings.precision or ("smallest" if settings.data else "float16")}
    description = describe(model, source, out) | requested
    if _is_export_of(out, source) and manifest_matches(out, requested):
        log(f"{out} is already this model")
        return _check_passed(reference.compare(out), "; remove it and export again")
    check_empty(out)
    if settings.precision or not settings.data:
        candidates: list[tuple[str, ...]] = [(settings.precision or "float16",) * 2]
        if not settings.precision:
            log("with no --data, the precision is float16 and the check is on generated cases")
    else:
        has_photo = bool(model.photo_inputs.sources)
        candidates = [pair for pair in _SMALLEST_FIRST if has_photo or pair[0] == pair[1]]

    writer, results = BundleWriter(model, description), {}
    for precisions in candidates:
        with scratch_folder() as trial:
            writer.write(trial, *precisions)
            results[precisions] = result = reference.compare(trial, out)
        if result.keeps_the_answers:
            break
        log(f"photo {precisions[0]}, answer {precisions[1]}: {result.agreement:.2f}% the same answers")
    else:  # a larger file is not always a closer one: the source's own backbone may run in int8
        precisions = max(results, key=lambda tried: (results[tried].passed, results[tried].agreement))
    _check_passed(results[precisions], ", so it was not kept; try a higher --precision")
    with new_folder(out) as scratch:
        writer.write(scratch, *precisions)
    return results[precisions]
