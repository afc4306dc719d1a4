"""Reading a request's JSON, with values spelt as TF Serving spells them."""

import base64
import json
from typing import Any

import numpy as np

from vqa_tf.cli.server.limits import MAX_ROWS
from vqa_tf.errors import UserError
from vqa_tf.text.tokenizer import MAX_QUESTION_CHARACTERS


def json_object(body: bytearray, numbers_in_row: int = 0) -> dict[str, Any]:
    # Parsed, a list of tiny values takes twenty times its size and stalls every thread, so count them first.
    # The allowance covers each number's comma and brackets, and questions full of these marks.
    if sum(map(body.count, b",[{")) > 2 * MAX_ROWS * (numbers_in_row + MAX_QUESTION_CHARACTERS):
        raise UserError(f"The request has too many values; send at most {MAX_ROWS} rows at a time.")
    try:
        content = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise UserError(f"JSON Parse error: {error}.") from None
    if not isinstance(content, dict):
        raise UserError("The request must be a JSON object.")
    return content


def as_rows(value: Any, name: str) -> list[Any]:
    if not isinstance(value, list) or not value:
        raise UserError(f"{name!r} must be a list of at least one row.")
    if len(value) > MAX_ROWS:
        raise UserError(f"{name!r} has {len(value):,} rows; send at most {MAX_ROWS} at a time.")
    return value


def as_bytes(value: Any, name: str) -> bytes:
    """A plain string stands for its own bytes, never for a path or an address."""
    if isinstance(value, str):
        return value.encode(errors="surrogatepass")
    if not isinstance(value, dict) or value.keys() != {"b64"} or not isinstance(value["b64"], str):
        raise UserError(f'Each {name!r} must be a string or {{"b64": "..."}}.')
    text = "".join(value["b64"].split())  # the base64 command breaks its lines
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise UserError(f"Unable to base64 decode {name!r}.") from None


def as_text(value: Any, name: str) -> str:
    return as_bytes(value, name).decode(errors="replace")


def as_floats(value: Any, name: str, shape: tuple[int, ...]) -> np.ndarray:
    try:
        cells = np.array(value, object)  # NumPy's own conversion would take "1" and true for numbers
        if cells.shape == shape and set(map(type, cells.flat)) <= {int, float}:
            with np.errstate(over="ignore"):
                return cells.astype(np.float32)
    except ValueError, OverflowError:
        pass
    raise UserError(f"Each {name!r} must be numbers of shape {list(shape)}.")
