import functools

import pytest

import vqa_tf


@pytest.fixture(scope="session")
def exported(trained, tmp_path_factory):
    """Gives the folder of the usual toy model's export in a format. Tests must not change it."""

    @functools.cache
    def export(kind):
        folder = tmp_path_factory.mktemp(kind)
        vqa_tf.export(trained(), format=kind, out=folder)
        return folder

    return export
