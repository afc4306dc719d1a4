import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pytest
import yaml
from google.protobuf import text_format
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from tensorflow_serving.apis import predict_pb2, prediction_log_pb2, prediction_service_pb2_grpc
from tensorflow_serving.config import model_server_config_pb2

import vqa_tf
from tests.photo_kinds import encoded, photo_kinds, write_swapped
from vqa_tf.cli.server.serving import running
from vqa_tf.core.tensorflow_setup import tf
from vqa_tf.data.images import Preprocessing, open_photo
from vqa_tf.exports import graph_images
from vqa_tf.exports.graph_images import decode_channels, prepare, visible_photo

COLOUR = "What colour is the band?"
KINDS = {name: data for name, (data, _) in photo_kinds().items() if name.split()[0] not in ("heic", "tiff")}


@pytest.fixture(scope="module")
def export(exported):
    return vqa_tf.load_model(exported("savedmodel"))


def replay(export, request):
    inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
    return export.call("serving_default", [text.decode() for text in inputs.pop("question")], **inputs)


@pytest.mark.parametrize("kind", KINDS)
def test_the_graph_decodes_as_pillow_does(kind):
    file = tf.constant(KINDS[kind])
    assert np.abs(visible_photo(file, decode_channels(file)).numpy() - open_photo(KINDS[kind])).max() <= 1


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "WEBP"])
def test_the_graph_refuses_too_many_pixels(kind, monkeypatch):
    file = tf.constant(encoded(Image.new("RGB", (300, 700)), kind, icc_profile=b"makes WebP state its canvas"))
    assert decode_channels(file).shape[:2] == (700, 300)
    monkeypatch.setattr(graph_images, "MAX_PIXELS", 205_000)
    with pytest.raises(tf.errors.InvalidArgumentError):
        decode_channels(file)


@given(st.integers(1, 90), st.integers(1, 90), st.integers(2, 40), st.booleans())
def test_the_graph_prepares_as_pillow_does(width, height, size, centre_square):
    pixels, preprocessing = (
        np.random.default_rng(size).integers(0, 256, (height, width, 3), np.uint8),
        Preprocessing(size, centre_square),
    )
    ours = prepare(tf.constant(pixels, tf.float32), preprocessing).numpy()
    assert np.abs(ours.astype(int) - preprocessing(Image.fromarray(pixels))).max() <= 1


def test_a_bad_row_spares_the_rest_of_the_batch(export, data):
    good = (data / "test/test0.png").read_bytes()
    jpeg = encoded(open_photo(good), "JPEG")
    rows = [
        (good, COLOUR),
        (b"", COLOUR),
        (good[:99], COLOUR),
        (jpeg[:-99], COLOUR),
        (good, " ?"),
        (good, "a " * 1001),
        (jpeg, COLOUR),
    ]
    outputs = export.call("serving_default", [row[1] for row in rows], image_bytes=[row[0] for row in rows])
    assert outputs["ok"].tolist() == [True, *[False] * 5, True]
    assert outputs["answers"][:, 0].tolist() == [b"red", *[b""] * 5, b"red"]
    assert outputs["all_scores"].sum(axis=1) == pytest.approx(outputs["ok"] * 1.0) and outputs["scores"].shape == (7, 5)
    assert export.call("serving_default", ["", COLOUR], image_bytes=[b"bad", b"worse"])["ok"].tolist() == [False, False]


def test_a_photo_is_converted_before_the_graph_which_ignores_its_profile(export, data):
    photo = write_swapped(data / "test/test0.png", Path("swapped.png"))
    assert export.call("serving_default", [COLOUR], image_bytes=[photo.read_bytes()])["answers"][0, 0] == b"blue"
    assert vqa_tf.ask(photo, COLOUR, export)[0].answer == "red"


def test_the_cpp_session_loader_answers_without_our_code(export, data):
    command = [
        sys.executable,
        Path(__file__).with_name("session_loader.py"),
        export.folder,
        data / "test/test1.png",
        COLOUR,
    ]
    assert subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout == "green\n"


def test_the_serving_files_agree_with_tf_servings_protos_and_with_each_other(export):
    folder = export.folder.parent
    config = text_format.Parse((folder / "models.config").read_text(), model_server_config_pb2.ModelServerConfig())
    (model,) = config.model_config_list.config
    service = yaml.safe_load((folder / "compose.yaml").read_text())["services"]["vqa"]
    assert service["volumes"] == [f".:{model.base_path}:ro"]
    files = [Path(flag.partition("=")[2]) for flag in service["command"] if "_file=" in flag]
    assert len(files) == 2 and all((folder / file.relative_to(model.base_path)).is_file() for file in files)
    records = tf.data.TFRecordDataset(export.folder / "assets.extra/tf_serving_warmup_requests")
    requests = [prediction_log_pb2.PredictionLog.FromString(record.numpy()).predict_log.request for record in records]
    assert requests and all(
        request.model_spec.name == model.name and replay(export, request)["ok"].all() for request in requests
    )


def client_output(export, name, data, *options):
    photo = write_swapped(data / "test/test2.png", Path("swapped.png"))
    command = [sys.executable, export.folder.parent / name, photo, COLOUR, *options]
    return subprocess.run(command, capture_output=True, text=True).stdout


def test_the_rest_client_against_serve(export, data, trained):
    for model in (export, trained()):
        with running(model, port=0) as address:
            assert client_output(export, "rest_client.py", data, "--url", address).startswith(f"{COLOUR} blue (")


def test_a_changed_graph_or_weight_is_noticed(export):
    file = next(Path(shutil.copytree(export.folder, "copy")).glob("variables/*.data*"))
    file.write_bytes(file.read_bytes()[::-1])
    with pytest.raises(vqa_tf.UserError, match="fails its checksum"):
        vqa_tf.load_model("copy")


def test_the_grpc_client_against_a_stand_in_for_the_server(export, data):
    class Service(prediction_service_pb2_grpc.PredictionServiceServicer):
        def Predict(self, request, context):
            return predict_pb2.PredictResponse(
                outputs={name: tf.make_tensor_proto(value) for name, value in replay(export, request).items()}
            )

    server = grpc.server(ThreadPoolExecutor(1))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Service(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        assert "blue" in client_output(export, "grpc_client.py", data, "--address", f"127.0.0.1:{port}")
    finally:
        server.stop(0)


@pytest.mark.skipif(not shutil.which("tensorflow_model_server"), reason="TF Serving is not on the path")
def test_both_clients_against_the_real_server(export, data):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        grpc_port, rest_port = first.getsockname()[1], second.getsockname()[1]
    folder = export.folder.parent
    Path("models.config").write_text((folder / "models.config").read_text().replace("/models/vqa", str(folder)))
    flags = [f"--port={grpc_port}", f"--rest_api_port={rest_port}", "--model_config_file=models.config"]
    flags += ["--enable_batching=true", f"--batching_parameters_file={folder / 'batching.config'}"]
    with subprocess.Popen(["tensorflow_model_server", *flags]) as server:
        try:
            for _ in range(60):
                if answer := client_output(export, "rest_client.py", data, "--url", f"http://127.0.0.1:{rest_port}"):
                    break
                time.sleep(1)
            assert "blue" in answer
            assert "blue" in client_output(export, "grpc_client.py", data, "--address", f"127.0.0.1:{grpc_port}")
        finally:
            server.terminate()
