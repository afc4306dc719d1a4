"""Ask TF Serving over gRPC. It needs: pip install tensorflow-serving-api pillow

python grpc_client.py photo.jpg "What is this?"
"""

import argparse
import unicodedata
from pathlib import Path

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from vqa_tf.data.images import srgb_file


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("questions", nargs="+")
    parser.add_argument("--address", default="127.0.0.1:8500")
    arguments = parser.parse_args()

    request = predict_pb2.PredictRequest()
    request.model_spec.name = "vqa"
    questions = [unicodedata.normalize("NFC", text) for text in arguments.questions]
    request.inputs["question"].CopyFrom(tf.make_tensor_proto(questions))
    # The model ignores colour profiles, so the client converts the photo.
    request.inputs["image_bytes"].CopyFrom(tf.make_tensor_proto([srgb_file(arguments.photo)] * len(questions)))
    with grpc.insecure_channel(arguments.address) as channel:
        outputs = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(request, timeout=60).outputs
    columns = (tf.make_ndarray(outputs[name]) for name in ("answers", "scores", "ok"))
    for question, answers, scores, ok in zip(questions, *columns, strict=True):
        print(question, f"{answers[0].decode()} ({scores[0]:.2f})" if ok else "(bad photo or question)")


if __name__ == "__main__":
    main()
