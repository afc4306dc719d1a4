"""The thread that writes decisions into the file, and watches the file for other programs' changes."""

import contextlib
import threading
import time
import traceback
from collections.abc import Iterator

from vqa_tf.cli.review.decisions import Review
from vqa_tf.cli.review.table_file import ChangedMeanwhile, Stamp
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError

POLL_SECONDS = 0.2
SETTLE_SECONDS = 0.5  # a file that another program wrote must rest this long, or it may be half written
_REST_FACTOR = 4  # saving takes at most a fifth of the time, so that the page stays quick
_TRIES_AT_EXIT = 10


class Syncer:
    """Keeps a review and its file in step."""

    def __init__(self, review: Review) -> None:
        self._review = review
        self._stamp: Stamp | None = None  # of the file when it was last known to hold the review's table
        self._unreadable: tuple[Stamp, UserError] | None = None

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Work in the background for the length of a `with` block, and save for the last time after it."""
        stop = threading.Event()
        thread = threading.Thread(target=self._repeat, args=(stop,), name="review-file", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
            self._finish()

    def _repeat(self, stop: threading.Event) -> None:
        pause = 0.0
        while not stop.wait(pause):
            started = time.thread_time()
            self._attempt()
            pause = max(POLL_SECONDS, _REST_FACTOR * (time.thread_time() - started))

    def _finish(self) -> None:
        review = self._review
        for _ in range(_TRIES_AT_EXIT):
            if not review.needs_saving or self._attempt():
                break
        if review.needs_saving:
            problem = review.problem or f"Another program keeps writing {review.file.path}; stop it."
            raise UserError(
                f"{problem} Your decisions are in {review.journal.path}; review the file again to add them."
            )
        if review.journal.path.exists():
            log(f"{review.journal.path} keeps the decisions whose rows are gone; delete it unless they will return")

    def _attempt(self) -> bool:
        """Bring the two in step, or note why that cannot be done. Returns False if trying again at once may help."""
        review = self._review
        try:
            self._take_outside_changes()
            if review.needs_saving:
                review.save()
        except ChangedMeanwhile:
            self._stamp = None
            return False
        except UserError as error:
            review.problem = str(error)
        except OSError as error:
            review.problem = f"Cannot update {review.file.path}: {error.strerror or error}."
        except Exception:  # our fault; the journal still has every decision, and the page must say so
            if not review.problem:
                traceback.print_exc()
            review.problem = f"Updating {review.file.path} failed; the terminal says why."
        else:
            review.problem = ""
        return True

    def _take_outside_changes(self) -> None:
        file = self._review.file
        if (stamp := file.stamp()) == self._stamp:
            return
        if self._unreadable and self._unreadable[0] == stamp:
            raise self._unreadable[1].with_traceback(None)
        if not file.holds(self._review.table):
            time.sleep(SETTLE_SECONDS)
            if file.stamp() != stamp:
                raise ChangedMeanwhile
            try:
                self._review.reload()
            except UserError as error:
                self._unreadable = stamp, error
                raise
        self._stamp = stamp
