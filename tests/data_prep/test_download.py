import hashlib
import io
import os
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest

import vqa_tf
from vqa_tf.core.errors import UserError
from vqa_tf.data_prep import download

CONTENT = np.random.default_rng(0).bytes(300_000)


def archive(name="set/file.bin"):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as file:
        file.writestr(name, CONTENT)
    return stream.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.resumes else 0
        server.starts.append(start)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(server.body) - start))
        self.end_headers()
        self.wfile.write(server.body[start : server.breaks_at])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.body, server.breaks_at, server.resumes, server.starts = archive(), None, True, []
        server.url = f"http://127.0.0.1:{server.server_port}/set.zip"
        monkeypatch.setattr(download, "RESOURCES", {"set": [download.Resource(server.url)]})
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("resumes", [True, False])
def test_a_broken_download_goes_on_and_a_finished_one_is_not_repeated(server, resumes):
    server.breaks_at, server.resumes = 200_000, resumes
    with pytest.raises(UserError, match="run the command again to resume"):
        vqa_tf.download("set")
    server.breaks_at = None
    for _ in range(2):
        assert (vqa_tf.download("set") / "set/file.bin").read_bytes() == CONTENT
    assert len(server.starts) == 2 and (server.starts[1] > 100_000) == resumes


@pytest.mark.parametrize("has_hash", [True, False])
def test_damage_is_caught_by_the_hash_or_by_the_archives_checksums(server, has_hash):
    download.RESOURCES["set"] = [
        download.Resource(server.url, hashlib.sha256(server.body).hexdigest() if has_hash else None)
    ]
    whole, server.body = server.body, server.body[:5000] + b"oops" + server.body[5004:]
    with pytest.raises(UserError, match="arrived damaged"):
        vqa_tf.download("set")
    server.body = whole
    assert (vqa_tf.download("set") / "set/file.bin").read_bytes() == CONTENT


def test_an_archive_cannot_write_outside_its_folder(server):
    server.body = archive("../escaped.bin")
    with pytest.raises(UserError, match="leads outside"):
        vqa_tf.download("set")
    assert not list(Path().rglob("escaped.bin"))


def test_a_users_file_is_not_replaced(server):
    Path("data/set").mkdir(parents=True)
    Path("data/set/file.bin").write_text("mine")
    with pytest.raises(UserError, match="already exists"):
        vqa_tf.download("set")
    assert Path("data/set/file.bin").read_text() == "mine"


def test_an_interrupted_unpacking_goes_on_and_leaves_no_archive(server, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("shutil.move", interrupt)
        vqa_tf.download("set")
    vqa_tf.download("set")
    large = [file for file in Path("data").rglob("*") if file.is_file() and file.stat().st_size > 100]
    assert large == [Path("data/set/file.bin")] and len(server.starts) == 1


def test_files_removed_since_are_fetched_again(server):
    (vqa_tf.download("set") / "set/file.bin").unlink()
    assert (vqa_tf.download("set") / "set/file.bin").read_bytes() == CONTENT


def test_a_users_broken_archive_is_named_and_kept(server):
    Path("data").mkdir()
    Path("data/set.zip").write_bytes(server.body[:999])
    with pytest.raises(UserError, match=r"set\.zip is not a whole zip"):
        vqa_tf.download("set")
    assert Path("data/set.zip").exists()


@pytest.mark.filterwarnings("ignore:NLTK will not read")
def test_nltk_accepts_its_data_under_a_umask_that_lets_the_group_write(server, monkeypatch, tmp_path):
    import nltk

    monkeypatch.setenv("VQA_TF_CACHE", str(tmp_path / "cache"))
    download.RESOURCES["nltk"] = [download.Resource(server.url, subfolder="corpora")]
    umask = os.umask(0o002)
    try:
        root = vqa_tf.download("nltk")
    finally:
        os.umask(umask)
    monkeypatch.setattr(nltk.data, "path", [str(root)])
    assert nltk.data.find("corpora/set/").join("file.bin").open().read() == CONTENT
    for path in (root, *root.rglob("*")):
        path.chmod(0o775)
    with pytest.raises(LookupError):
        nltk.data.find("corpora/set/")
    vqa_tf.download("nltk")
    assert nltk.data.find("corpora/set/") and len(server.starts) == 1
