import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import vqa_tf
from tests import toy
from tests.exports.web.helpers import STORED, Host, program
from tests.photo_kinds import encoded

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def first_export(tmp_path_factory, private_cache):
    """The verification of a stored toy model's web export, whose `export` is the folder. Tests must not change it."""
    program("npm"), program("chromium")
    return vqa_tf.export(STORED / "model", format="web", out=tmp_path_factory.mktemp("web") / "site")


@pytest.fixture
def site(first_export):
    """A copy of that export, in a subfolder of the working folder."""
    return Path(shutil.copytree(first_export.export, "public/my shop"))


@pytest.fixture
def host(site):
    with Host(site) as host:
        yield host


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """Chromium, whose camera sees a green band at the bottom, and to which shop.test is this machine."""
    film = tmp_path_factory.mktemp("camera") / "film.mjpeg"
    film.write_bytes(encoded(toy.picture("green", "bottom", size=(320, 240)), "JPEG"))
    camera = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={film}"]
    flags = [*camera, "--host-resolver-rules=MAP shop.test 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=flags)


@pytest.fixture
def page(browser):
    """A tab on a phone that has never seen the site."""
    with browser.new_context(viewport={"width": 360, "height": 720}, has_touch=True, is_mobile=True) as phone:
        yield phone.new_page()
