"""TensorFlow reports a disk's faults with errors of its own. This makes them the usual ones."""

import contextlib
import errno
import os
from collections.abc import Iterator

from vqa_tf.tensorflow_setup import tf

_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES)


@contextlib.contextmanager
def disk_faults_as_os_errors() -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        for code in _FAULTS:
            if os.strerror(code) in error.message:
                raise OSError(code, os.strerror(code)) from error
        raise
