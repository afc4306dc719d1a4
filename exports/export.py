"""The `export` command, which writes a model in another format and keeps it only if it passes verification."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from vqa_tf.answering.exports import versions
from vqa_tf.answering.folder import ModelFolder, load_folder
from vqa_tf.answering.keras_model import KerasModel
from vqa_tf.answering.loading import model_folder
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.graphs import disk_errors_as_os_errors
from vqa_tf.core.manifest import (
    MANIFEST,
    load_manifest,
    manifest_matches,
    possible_digests,
    read_manifest,
    write_manifest,
)
from vqa_tf.core.outputs import check_empty, check_writable, new_folder, scratch_folder
from vqa_tf.exports.description import STOCK_QUESTIONS, describe, generated_cases
from vqa_tf.exports.saved_model import write_saved_model, write_serving_files, write_warm_up
from vqa_tf.exports.tflite_bundle import BundleWriter, int8_backbones
from vqa_tf.exports.verify import Reference, Verification
from vqa_tf.exports.web.litert_js import runtime_files
from vqa_tf.exports.web.site import replace_site, write_site
from vqa_tf.settings.answering import ExportSettings
from vqa_tf.settings.options import ExportOptions

_WARM_UP_CASES = 2
_NOT_KEPT = ", so it was not kept; try a higher --precision"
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
        format: "savedmodel" for TF Serving, "tflite" for a phone's app, or "web" for a site that answers in a browser.
        out: The folder to write. An existing SavedModel export gets a new version, and `overwrite` replaces a site.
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
    if format not in ("savedmodel", "tflite", "web"):
        raise UserError(f"--format must be savedmodel, tflite or web, not {format!r}.")
    if format == "savedmodel" and settings.precision not in (None, "float32"):
        raise UserError("A SavedModel is always float32; --precision is for --format tflite or web.")
    if settings.overwrite and format != "web":
        raise UserError("--overwrite is for --format web; leave it out.")
    if not manifest_matches(out, {"kind": format}):
        check_empty(out)
        check_writable(out)
    folder = load_folder(source, settings.precomputed)
    is_done = format != "savedmodel" and not settings.overwrite and _is_done(out, source, settings)
    if format == "tflite" and not is_done:
        check_empty(out)
    if format == "web" and not is_done:
        _check_site_can_be_made(folder, out, settings.overwrite)
    trained = folder.keras_model
    with scratch_folder() as scratch:
        reference = Reference(trained, source, settings.data, settings, scratch)
        if is_done:
            log(f"{out} is already this model")
            result = _check_passed(reference.compare(out), "; remove it and export again")
        elif format == "savedmodel":
            result = _export_saved_model(trained, source, out, reference)
        else:
            result = (_export_site if format == "web" else _export_bundle)(trained, source, out, reference, settings)
    log(
        f"{out} holds the words of your questions and answers, names included; "
        "read its vocabulary.json and answers.json before you share it"
    )
    return result


def _check_site_can_be_made(model: ModelFolder, out: Path, overwrite: bool) -> None:
    """Raise any error that needs no slow work to find."""
    if not all(source.preprocessing for source in model.photo_inputs.sources):
        raise UserError(f"{model.path} reads precomputed vectors, which a browser cannot make; use --format tflite.")
    if (out / MANIFEST).exists():
        if not overwrite:
            raise UserError(f"{out} already holds another web export; give --overwrite, or choose another --out.")
        load_manifest(out, check_files=False)
    runtime_files()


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


def _requested(settings: ExportSettings) -> dict[str, str]:
    return {"asked_precision": settings.precision or ("smallest" if settings.data else "default")}


def _is_done(out: Path, source: Path, settings: ExportSettings) -> bool:
    """Return True if `out` already holds this model at the precision that is asked for."""
    asked = _requested(settings)["asked_precision"]
    names = (asked, "float16") if asked == "default" else (asked,)  # earlier releases recorded their default so
    return _is_export_of(out, source) and read_manifest(out).get("asked_precision") in names


def default_precisions(model: KerasModel) -> tuple[str, str]:
    """Return the precisions of the photo model and the answering model, when there is no data to choose them by."""
    # For a backbone that training ran in int8, that is the closest to the model as well as the smallest.
    return "int8" if int8_backbones(model) else "float16", "float16"


def _candidates(model: KerasModel, settings: ExportSettings) -> list[tuple[str, str]]:
    """Return the precisions to try for the photo model and the answering model, smallest first."""
    if settings.precision:
        return [(settings.precision, settings.precision)]
    if not settings.data:
        log("with no --data, the check is on generated cases")
        return [default_precisions(model)]
    if int8_backbones(model):
        return [("int8", answer) for answer in ("int8", "float16", "float32")]
    return [pair for pair in _SMALLEST_FIRST if model.photo_inputs.sources or pair[0] == pair[1]]


def _best_bundle(
    writer: BundleWriter, candidates: Sequence[tuple[str, str]], reference: Reference, out: Path
) -> tuple[tuple[str, str], Verification]:
    """Return the first precisions that keep the answers or else the closest, with their verification."""
    results = {}
    for precisions in candidates:
        with scratch_folder() as trial:
            writer.write(trial, *precisions)
            results[precisions] = result = reference.compare(trial, out)
        if result.keeps_the_answers:
            break
        log(f"photo {precisions[0]}, answer {precisions[1]}: {result.agreement:.2f}% the same answers")
    else:  # a larger file is not always a closer one: the source's own backbone may run in int8
        precisions = max(results, key=lambda tried: (results[tried].passed, results[tried].agreement))
    return precisions, _check_passed(results[precisions], _NOT_KEPT)


def _export_bundle(
    model: KerasModel, source: Path, out: Path, reference: Reference, settings: ExportSettings
) -> Verification:
    """Write the bundle at the requested precision or, given data, at the smallest that keeps the answers."""
    writer = BundleWriter(model, describe(model, source, out) | _requested(settings))
    precisions, result = _best_bundle(writer, _candidates(model, settings), reference, out)
    with new_folder(out) as scratch:
        writer.write(scratch, *precisions)
    return result


def _export_site(
    model: KerasModel, source: Path, out: Path, reference: Reference, settings: ExportSettings
) -> Verification:
    """Write the bundle that `--format tflite` would as a site, and verify that in a browser."""
    writer = BundleWriter(model, describe(model, source, out) | _requested(settings))
    candidates = _candidates(model, settings)
    precisions = _best_bundle(writer, candidates, reference, out)[0] if len(candidates) > 1 else candidates[0]
    is_replacing = settings.overwrite and (out / MANIFEST).exists()
    with scratch_folder() as bundle, scratch_folder(out) if is_replacing else new_folder(out) as site:
        writer.write(bundle, *precisions)
        write_site(bundle, runtime_files(), site)
        result = _check_passed(reference.compare(site, out), _NOT_KEPT)
        if is_replacing:
            replace_site(site, out)
    return result
