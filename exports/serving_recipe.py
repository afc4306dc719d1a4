"""What TF Serving needs beside a SavedModel: settings, warm-up records and example clients."""

from collections.abc import Sequence
from pathlib import Path

from tensorflow_serving.apis import prediction_log_pb2

from vqa_tf.answering.signatures import FROM_PHOTO, MODEL_NAME
from vqa_tf.exports import serving_files
from vqa_tf.exports.generated_cases import Case
from vqa_tf.files import write_text
from vqa_tf.tensorflow_setup import tf

_FILES = ("compose.yaml", "models.config", "batching.config", "rest_client.py", "grpc_client.py")


def write_serving_files(folder: Path) -> None:
    for name in _FILES:
        write_text(folder / name, Path(serving_files.__file__).with_name(name).read_text())


def write_warm_up(version: Path, cases: Sequence[Case]) -> None:
    (version / "assets.extra").mkdir()
    with tf.io.TFRecordWriter(str(version / "assets.extra" / "tf_serving_warmup_requests")) as writer:
        for case in cases:
            log = prediction_log_pb2.PredictionLog()
            request = log.predict_log.request
            request.model_spec.name, request.model_spec.signature_name = MODEL_NAME, FROM_PHOTO
            for name, value in ({"image_bytes": case.jpeg, "question": case.question} | case.vectors).items():
                request.inputs[name].CopyFrom(tf.make_tensor_proto(tf.constant(value)[None].numpy()))
            writer.write(log.SerializeToString())
