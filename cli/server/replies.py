"""JSON replies, and refusals in the form that TF Serving gives them."""

import json
from typing import Any

from fastapi import Response


class Refusal(Exception):
    """Ends a request with a status other than 400, which is what a `UserError` gives."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def json_reply(content: Any, status: int = 200) -> Response:
    # Escaped to ASCII: a question may hold half of a surrogate pair, which UTF-8 cannot.
    return Response(json.dumps(content, separators=(",", ":")), status, media_type="application/json")


def error_reply(status: int, message: str) -> Response:
    return json_reply({"error": message}, status)
