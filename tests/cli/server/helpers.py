"""Requests for the toy model, and an answerer whose calls a test can watch and hold up."""

import base64
import contextlib
import io
import threading

import httpx
import numpy as np

from tests import toy
from vqa_tf.answering.classifier import Classifier
from vqa_tf.cli.server.serving import running

PREDICT = "/v1/models/vqa:predict"
COLOUR, SIDE = "What colour is the band?", "Where is the band?"


def photo(colour="red", side="top"):
    file = io.BytesIO()
    toy.picture(colour, side).save(file, "PNG")
    return file.getvalue()


def b64(data):
    return {"b64": base64.b64encode(data).decode()}


def instance(data=None, question=COLOUR):
    return {"image_bytes": b64(photo() if data is None else data), "question": question}


@contextlib.contextmanager
def client_of(model, **settings):
    with running(model, port=0, **settings) as address:  # noqa: SIM117
        with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
            yield client


class Watched(Classifier):
    """Takes photos only. Calls wait while `free` is clear, and fail on a photo that is a key of `failures`."""

    def __init__(self, model):
        self.max_words = model.max_words
        self.model, self.metadata = model, model.metadata
        self.calls, self.failures = [], {}
        self.entered, self.free = threading.Event(), threading.Event()
        self.free.set()

    def hold(self):
        self.calls.clear()
        self.entered.clear()
        self.free.clear()

    def score(self, photos, questions) -> np.ndarray:
        self.calls.append(list(questions))
        self.entered.set()
        assert self.free.wait(60)
        for data in self.failures.keys() & set(photos):
            raise self.failures[data]
        return self.model.score(photos, questions)
