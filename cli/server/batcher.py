"""Batching concurrent requests on the one thread that runs the model."""

from collections import defaultdict, deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from vqa_tf.answering.answerer import Answerer, Query, Ranking
from vqa_tf.answering.exports import TOP
from vqa_tf.cli.server.bodies import MAX_ROWS
from vqa_tf.core.errors import UserError
from vqa_tf.data.images import Photo, open_photo
from vqa_tf.text.tokenizer import question_problem

Outcome = Ranking | Exception  # a query's answers, or why it has none


class Batcher:
    """A queue that lets many threads share one answerer.

    Requests that arrive while the model is busy are answered together. It never waits for a batch to fill.
    """

    def __init__(self, answerer: Answerer) -> None:
        self.answerer, self.has_attention = answerer, answerer.has_attention
        self._waiting: deque[tuple[Sequence[Query], Future[list[Outcome]]]] = deque()
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="model")
        # A question-only model never opens a photo, and must answer the same alone and in a batch.
        self._opens_photos = isinstance(self._attempt([Query(b"", "what")])[0], Exception)

    def submit(self, queries: Sequence[Query]) -> Future[list[Outcome]]:
        """Queue the queries. A query that fails gets its error as its outcome, and does not affect the others."""
        future: Future[list[Outcome]] = Future()
        self._waiting.append((queries, future))
        self._worker.submit(self._answer_waiting)  # one task per request; an earlier one may answer it
        return future

    def answer(self, queries: Sequence[Query]) -> list[Ranking]:
        """Wait for the queries' rankings, with their attention if the model has any. Raises the first error."""
        if self.has_attention:
            return self._worker.submit(self.answerer.answer, queries, TOP, explain=True).result()
        rankings = []
        for outcome in self.submit(queries).result():
            if isinstance(outcome, Exception):
                raise outcome
            rankings.append(outcome)
        return rankings

    def close(self) -> None:
        """Finish what is waiting, and stop the thread."""
        self._worker.shutdown()

    def _answer_waiting(self) -> None:
        batch: list[Query] = []
        slices = {}
        # Only this thread takes from the queue, so it needs no lock.
        while self._waiting and (not batch or len(batch) + len(self._waiting[0][0]) <= MAX_ROWS):
            queries, future = self._waiting.popleft()
            slices[future] = slice(len(batch), len(batch) + len(queries))
            batch += queries
        try:
            outcomes = self._answer_batch(batch)
        except Exception as error:  # no request may be left waiting for ever
            outcomes = [error] * len(batch)
        for future, rows in slices.items():
            future.set_result(outcomes[rows])

    def _answer_batch(self, queries: Sequence[Query]) -> list[Outcome]:
        outcomes: dict[Query, Outcome] = {}
        by_photo: dict[Photo, list[Query]] = defaultdict(list)
        with_features = []
        for query in queries:
            if problem := question_problem(query.question):
                outcomes[query] = UserError(problem)
            elif query.features is None:
                by_photo[query.photo].append(query)
            elif all(np.isfinite(array).all() for array in query.features.values()):
                with_features.append(query)
            else:
                outcomes[query] = UserError("The features are not finite.")

        # A quick look at each photo costs less than running the backbone again on its neighbours.
        if len(by_photo) > 1 and self._opens_photos:
            for photo in list(by_photo):
                try:
                    open_photo(photo, min_side=1)
                except Exception as error:
                    outcomes |= dict.fromkeys(by_photo.pop(photo), _without_traceback(error))

        for group in filter(None, ([query for same in by_photo.values() for query in same], with_features)):
            outcomes.update(zip(group, self._attempt(group), strict=True))
        return [outcomes[query] for query in queries]

    def _attempt(self, queries: Sequence[Query]) -> list[Outcome]:
        """Answer the queries in one call. If that fails, try each half, until the bad query is alone."""
        try:
            rankings = self.answerer.answer(queries, TOP)
        except Exception as error:
            one_photo = queries[0].features is None and len({query.photo for query in queries}) == 1
            if len(queries) == 1 or (one_photo and isinstance(error, UserError)):
                return [_without_traceback(error)] * len(queries)
        else:
            return [ranking if _is_finite(ranking) else UserError("The scores are not finite.") for ranking in rankings]
        return self._attempt(queries[: len(queries) // 2]) + self._attempt(queries[len(queries) // 2 :])


def _is_finite(ranking: Ranking) -> bool:
    return ranking.all_scores is None or bool(np.isfinite(ranking.all_scores).all())


def _without_traceback(error: Exception) -> Exception:
    """Copy a `UserError` without its traceback, whose frames would keep the whole batch's photos in memory."""
    return UserError(str(error)) if isinstance(error, UserError) else error
