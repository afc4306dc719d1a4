import httpx
import pytest

import vqa_tf
from vqa_tf.cli.server.serving import running


@pytest.fixture(scope="session")
def model(trained):
    """For the expected answers. The server has its own copy."""
    return vqa_tf.load_model(trained())


@pytest.fixture(scope="session")
def address(trained):
    with running(trained(), port=0) as address:
        yield address


@pytest.fixture
def client(address):
    with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
        yield client
