"""One thread that owns the model, and answers together whatever waited while it was busy."""

from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from vqa_tf.answering.answerer import Answerer
from vqa_tf.answering.attention import Attention
from vqa_tf.cli.server.batch_scoring import BatchScorer, Outcome, Row
from vqa_tf.cli.server.limits import MAX_ROWS
from vqa_tf.images.photos import Photo


class Batcher(Answerer):
    """An answerer that many threads may use. It never waits for a batch to fill, so a lone request starts at once."""

    def __init__(self, answerer: Answerer) -> None:
        self.knowledge = answerer.knowledge
        self._answerer = answerer
        self._scorer = BatchScorer(answerer)
        self._waiting: deque[tuple[Sequence[Row], Future[list[Outcome]]]] = deque()
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="model")

    @property
    def feature_shapes(self) -> Mapping[str, tuple[int, ...]]:
        return self._answerer.feature_shapes

    @property
    def has_attention(self) -> bool:
        return self._answerer.has_attention

    def explain(self, photo: Photo, questions: Sequence[str]) -> tuple[np.ndarray, list[Attention]]:
        return self._worker.submit(self._answerer.explain, photo, questions).result()

    def submit(self, rows: Sequence[Row]) -> Future[list[Outcome]]:
        future: Future[list[Outcome]] = Future()
        self._waiting.append((rows, future))
        self._worker.submit(self._answer_waiting)  # a turn for each request; most find that theirs is done
        return future

    def score(self, photos: Sequence[Photo], questions: Sequence[str]) -> np.ndarray:
        scores = []
        for outcome in self.submit(list(map(Row, questions, photos, strict=True))).result():
            if isinstance(outcome, Exception):
                raise outcome
            scores.append(outcome)
        return np.stack(scores)

    def close(self) -> None:
        """Finishes what is waiting."""
        self._worker.shutdown()

    def _answer_waiting(self) -> None:
        batch: list[Row] = []
        places = {}
        # Only this thread takes from the queue, so it needs no lock.
        while self._waiting and (not batch or len(batch) + len(self._waiting[0][0]) <= MAX_ROWS):
            rows, future = self._waiting.popleft()
            places[future] = slice(len(batch), len(batch) + len(rows))
            batch += rows
        try:
            outcomes = self._scorer(batch)
        except Exception as error:  # no request may be left waiting for ever
            outcomes = [error] * len(batch)
        for future, place in places.items():
            future.set_result(outcomes[place])
