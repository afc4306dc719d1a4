import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        if "CI" not in os.environ:
            pytest.skip("the page's tests need chromium on the PATH")
        pytest.fail("CI must install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
