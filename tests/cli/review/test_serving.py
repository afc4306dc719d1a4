import io
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import ExifTags, Image

from tests.cli.review.helpers import client_at, client_of, row, saved, table
from vqa_tf.cli.review.serving import running
from vqa_tf.core.errors import UserError


def refusal(path, **options):
    with pytest.raises(UserError) as error, running(path, port=0, **options):
        pass
    return str(error.value)


def test_files_that_cannot_be_edited_get_one_sentence():
    assert "is not a file" in refusal("missing.csv")
    for name in ("t.xls", "t.csv.gz", "t.json"):
        Path(name).touch()
        assert "cannot be edited" in refusal(name)
    for name, text, message in [("t.csv", "image,question\n", "has no row"), ("t.xlsx", "text", "as a workbook")]:
        Path(name).write_text(text)
        assert message in refusal(name)
    (path := table("xlsx")).chmod(0o444)
    assert "read-only" in refusal(path)
    Path("~$answers.xlsx").touch()
    assert "open in Excel" in refusal(path)


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_a_killed_review_loses_no_decision_and_a_second_one_is_refused(kind):
    path = table(kind, [row(f"{number}.png") for number in range(200)])
    program = "import sys; sys.modules['tensorflow'] = None; from vqa_tf.cli.main import main; main()"
    command = [sys.executable, "-c", program, "review", path, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            with client_at(process.stdout.readline().strip()) as client:
                assert "already being reviewed" in refusal(path)
                for id in range(60):
                    assert client.post(f"/rows/{id}/decide", json={"revision": 0, "typed": f"n{id}"}).is_success
                process.kill()
        finally:
            process.kill()
    with running(path, port=0):
        pass
    assert [answer for _, answer, _, checked in saved(path) if checked] == [f"n{id}" for id in range(60)]


def test_photos_are_served_by_row_upright_reduced_and_without_their_metadata():
    Path("photos").mkdir()
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Artist] = 6, "private"
    Image.new("RGB", (2560, 1280)).save("photos/big.jpg", exif=exif, comment="private")
    Path("photos/notes.jpg").write_text("private")
    with client_of(table(rows=[row("big.jpg"), row("notes.jpg"), row("gone.jpg")]), images="photos") as client:
        photo = client.get("/photos/0")
        assert Image.open(io.BytesIO(photo.content)).size == (640, 1280) and b"private" not in photo.content
        assert photo.headers["cross-origin-resource-policy"] == "same-origin"
        assert "not a picture" in client.get("/photos/1").json()["error"]
        assert "does not exist" in client.get("/photos/2").json()["error"]
        for address in ("/photos/3", "/photos/-1", "/photos/big.jpg", "/a.png", "/answers.csv", "/serving.py"):
            assert client.get(address).status_code == 404


def test_other_sites_and_bad_requests_change_nothing():
    data = (path := table()).read_bytes()
    foreign = [{"Host": "other.example"}, {"Origin": "http://other.example"}, {"Origin": "null"}]
    foreign += [{"Origin": "http://127.0.0.1:1"}, {"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}]
    with client_of(path) as client:
        assert client.base_url.host == "127.0.0.1"
        for headers in foreign:
            for address in ("/", "/rows", "/status", "/photos/0"):
                assert client.get(address, headers=headers).status_code == 403
        for headers in [*foreign, {"Review-Token": ""}]:
            for address in ("/rows/0/decide", "/rows/0/undo", "/restore"):
                assert client.post(address, json={"revision": 0}, headers=headers).status_code == 403
        link = client.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
        assert "frame-ancestors 'none'" in link.headers["content-security-policy"]
        for body in ([], {}, {"revision": "0"}, {"revision": 0, "pick": -1}, {"revision": 0, "other": 1}):
            assert client.post("/rows/0/decide", json=body).status_code == 400
        assert client.post("/rows/0/decide", json={"revision": 0, "typed": "x" * 200_000}).status_code == 413
    assert path.read_bytes() == data
