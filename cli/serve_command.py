"""The command that serves a model."""

import signal
from typing import Any

import typer

from vqa_tf.cli.options import ModelOption, options_from
from vqa_tf.settings.serving import ServeSettings

app = typer.Typer()


@app.command()
@options_from(ServeSettings)
def serve(model: ModelOption = None, **settings: Any) -> None:
    """Answer on a web page and over TF Serving's REST protocol.

    --min-score applies to the page only.
    """
    from vqa_tf.cli.server import serving

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that requests under way are finished
    serving.serve(model, **settings)
