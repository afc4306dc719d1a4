"""`serve`: take the port, warm the model up, and answer until stopped."""

import contextlib
import errno
import io
import ipaddress
import socket
import threading
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import uvicorn

from vqa_tf.answering.answerer import Answerer
from vqa_tf.answering.loading import ModelLike, load_model
from vqa_tf.answering.signatures import FROM_FEATURES, MODEL_NAME
from vqa_tf.cli.server.application import application
from vqa_tf.cli.server.batcher import Batcher
from vqa_tf.cli.server.describing import version_of
from vqa_tf.errors import UserError
from vqa_tf.images.generated import generated_picture
from vqa_tf.progress import say
from vqa_tf.settings.serving import ServeSettings

_QUESTION = "What is in the picture?"
_SECONDS_TO_FINISH = 10


def serve(model: ModelLike = None, **settings: Any) -> None:
    """Print the server's address once it is ready, and answer until interrupted. `settings` are `ServeSettings`."""
    with contextlib.suppress(KeyboardInterrupt), running(model, **settings) as address:
        say(f"ready: open the address below, or post to its /v1/models/{MODEL_NAME}:predict; Ctrl+C stops the server")
        print(address, flush=True)
        while True:
            time.sleep(3600)


@contextlib.contextmanager
def running(model: ModelLike = None, **settings: Any) -> Iterator[str]:
    """The same server in the background, for the length of a `with` block. Gives its address."""
    chosen = ServeSettings.of(settings)
    with _listen(chosen.host, chosen.port) as listener:  # first, so that a busy port is known at once
        host, port = listener.getsockname()[:2]
        bound = ipaddress.ip_address(host)
        answerer = load_model(model, precomputed=chosen.precomputed)
        _warm_up(answerer)
        if not bound.is_loopback:
            say(f"anyone who can reach port {port} of this machine can use the model; there is no password")
        with contextlib.closing(Batcher(answerer)) as batcher:
            app = application(batcher, chosen, version=version_of(answerer), on_loopback=bound.is_loopback)
            config = uvicorn.Config(
                app, ws="none", lifespan="off", log_level="warning", timeout_graceful_shutdown=_SECONDS_TO_FINISH
            )
            config.load()  # here, so that a failure is not lost on the other thread
            server = uvicorn.Server(config)
            # On its own thread, because a notebook's main thread already has an event loop.
            thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
            thread.start()
            try:
                name = "localhost" if bound.is_unspecified else f"[{host}]" if bound.version == 6 else host
                yield f"http://{name}:{port}"
            finally:
                server.should_exit = True
                thread.join()


def _listen(host: str, port: int) -> socket.socket:
    try:
        # IPv4 first: that is where most clients look for a name that has both.
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM), key=lambda found: found[0])
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None)
        if number in (errno.EADDRINUSE, errno.EACCES):
            state = "in use" if number == errno.EADDRINUSE else "reserved"
            raise UserError(f"Port {port} is {state}; give another with --port.") from None
        raise UserError(f"Cannot listen on {host!r}; give --host an address of this machine.") from None
    # Connections inherit this. Without it, a reply's body waits for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _warm_up(answerer: Answerer) -> None:
    """Backbones load and graphs are traced on first use, and a batch may run differently from one photo."""
    if shapes := answerer.feature_shapes:
        answerer.score_features({name: np.ones((1, *shape), np.float32) for name, shape in shapes.items()}, [_QUESTION])
    photos = [_generated_photo(seed) for seed in range(2)]
    try:
        answerer.score(photos, [_QUESTION] * len(photos))
        answerer.score(photos[:1], [_QUESTION])
    except UserError as error:
        if not shapes:
            raise
        say(f"{error} Only the {FROM_FEATURES} signature will give answers.")


def _generated_photo(seed: int) -> bytes:
    file = io.BytesIO()
    generated_picture(seed).save(file, "JPEG")
    return file.getvalue()
