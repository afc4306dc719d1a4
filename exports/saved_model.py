"""Writing a self-contained SavedModel on core ops only, with the files that TF Serving needs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from tensorflow_serving.apis import prediction_log_pb2

from vqa_tf.answering.exports import FROM_FEATURES, FROM_PHOTO, MODEL_NAME, TOP
from vqa_tf.answering.keras_model import KerasModel
from vqa_tf.core.graphs import as_inputs
from vqa_tf.core.litert import suppress_native_logs
from vqa_tf.core.outputs import write_text
from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.exports.description import Case, feature_extractor, pixel_inputs, vector_specs
from vqa_tf.exports.graph_images import decode_photos
from vqa_tf.exports.scripts import standalone
from vqa_tf.text.graph_tokenizer import WordIds, spaced_words
from vqa_tf.text.tokenizer import MAX_QUESTION_CHARACTERS, UNKNOWN

_SERVING_FILES = ("compose.yaml", "models.config", "batching.config", "rest_client.py", "grpc_client.py")

Tensors = Mapping[str, tf.Tensor]


def write_saved_model(model: KerasModel, folder: Path) -> None:
    """Save a model with one signature for photo files and one for features. A bad row gets `ok` false."""
    module = tf.Module()
    module.word_ids = WordIds(model.metadata.vocabulary, model.max_words)
    make_features, preprocessing = feature_extractor(model), pixel_inputs(model)

    def answer(question: tf.Tensor, features: Tensors, photo_index: tf.Tensor, ok: tf.Tensor) -> Tensors:
        ok &= tf.strings.length(question, "UTF8_CHAR") <= MAX_QUESTION_CHARACTERS
        words = spaced_words(tf.where(ok, question, ""), model.metadata.vocabulary.tokenizer)
        ok &= words != ""
        tokens = tf.where(ok[:, None], module.word_ids(words), tf.one_hot(0, model.max_words, UNKNOWN, 0))
        network = model.network.full_model
        logits = network(as_inputs(network, {"tokens": tokens, "photo_index": photo_index, **features}))
        all_scores = tf.where(ok[:, None], model.probabilities(logits), 0.0)
        scores, best = tf.math.top_k(
            model.metadata.synonyms.merged(all_scores, keras.ops), min(TOP, len(model.metadata.answers))
        )
        answers = tf.where(ok[:, None], tf.gather(model.metadata.answers, best), "")
        fits = tf.strings.length(tf.strings.regex_replace(words, "[^ ]", "")) < model.max_words
        fully_read = fits & tf.reduce_all(tokens != UNKNOWN, axis=1)
        return {"answers": answers, "scores": scores, "all_scores": all_scores, "ok": ok, "fully_read": fully_read}

    def from_features(question: tf.Tensor, **features: tf.Tensor) -> Tensors:
        return answer(question, features, tf.range(tf.size(question)), _are_finite(question, features))

    def from_photo(question: tf.Tensor, image_bytes: tf.Tensor, **vectors: tf.Tensor) -> Tensors:
        if not preprocessing:
            return from_features(question, **vectors)
        # A photo that several rows share goes through the backbone once.
        files, photo_index = (image_bytes, tf.range(tf.size(question))) if vectors else tf.unique(image_bytes)
        readable, pixels = decode_photos(files, list(preprocessing.values()))
        features = make_features(dict(zip(preprocessing, pixels, strict=True)) | vectors)
        return answer(
            question, features, photo_index, tf.gather(readable, photo_index) & _are_finite(question, vectors)
        )

    texts = tf.TensorSpec((None,), tf.string)
    feature_specs = {name: tf.TensorSpec((None, *shape)) for name, shape in model.photo_inputs.shapes.items()}
    with suppress_native_logs():
        signatures = {
            name: tf.function(function, autograph=False).get_concrete_function(question=texts, **specs)
            for name, function, specs in (
                (FROM_PHOTO, from_photo, {"image_bytes": texts} | vector_specs(model, None)),
                (FROM_FEATURES, from_features, feature_specs),
            )
        }
        module.weights = list(signatures[FROM_PHOTO].variables)
        tf.saved_model.save(module, str(folder), signatures)


def _are_finite(question: tf.Tensor, features: Tensors) -> tf.Tensor:
    ok = tf.ones_like(question, tf.bool)
    for values in features.values():
        ok &= tf.reduce_all(tf.math.is_finite(values), axis=list(range(1, values.shape.rank)))
    return ok


def write_serving_files(folder: Path) -> None:
    """Copy TF Serving's configuration and the example clients into an export."""
    for name in _SERVING_FILES:
        text = (Path(__file__).with_name("serving_files") / name).read_text(encoding="utf-8")
        write_text(folder / name, standalone(text) if name.endswith(".py") else text)


def write_warm_up(version: Path, cases: Sequence[Case]) -> None:
    """Write the requests that TF Serving runs when it loads this version."""
    (version / "assets.extra").mkdir()
    with tf.io.TFRecordWriter(str(version / "assets.extra" / "tf_serving_warmup_requests")) as writer:
        for case in cases:
            log = prediction_log_pb2.PredictionLog()
            request = log.predict_log.request
            request.model_spec.name, request.model_spec.signature_name = MODEL_NAME, FROM_PHOTO
            for name, value in ({"image_bytes": case.jpeg, "question": case.question} | case.vectors).items():
                request.inputs[name].CopyFrom(tf.make_tensor_proto(tf.constant(value)[None].numpy()))
            writer.write(log.SerializeToString())
