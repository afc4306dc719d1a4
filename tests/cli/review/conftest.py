import pytest

from vqa_tf.cli.review import syncing


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(syncing, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(syncing, "SETTLE_SECONDS", 0.01)
