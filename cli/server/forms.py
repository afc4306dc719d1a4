"""Reading a photo and its questions from a multipart form, which `curl -F` and HTML forms send."""

import contextlib

from python_multipart import FormParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, parse_options_header

from vqa_tf.cli.server.bodies import MAX_BODY_BYTES, MAX_ROWS
from vqa_tf.core.errors import UserError

_MULTIPART = "multipart/form-data"
_MAX_PARTS = 2 * MAX_ROWS  # leaves room for a form's buttons and hidden fields


def is_form(content_type: str) -> bool:
    """Return True if a request with this `Content-Type` header holds a multipart form."""
    return parse_options_header(content_type)[0].lower() == _MULTIPART.encode()


def read_form(content_type: str, body: bytearray) -> tuple[bytes, list[str]]:
    """Return a form's `photo` file, and its `question` fields that are not blank. Other fields are ignored."""
    parts = _parts(content_type, body)
    photos = [part for part in parts if isinstance(part, File) and part.field_name == b"photo" and part.size]
    if len(photos) != 1:
        raise UserError("The form needs exactly one file named 'photo', as in curl -F photo=@photo.jpg.")
    values = (part.value for part in parts if isinstance(part, Field) and part.field_name == b"question")
    questions = [value.decode(errors="replace") for value in values if value and value.strip()]
    if not 0 < len(questions) <= MAX_ROWS:
        raise UserError(f"The form needs 1 to {MAX_ROWS} text fields named 'question', and has {len(questions)}.")
    photos[0].file_object.seek(0)
    return photos[0].file_object.read(), questions


def _parts(content_type: str, body: bytearray) -> list[Field | File]:
    parts: list[Field | File] = []
    endings: list[bool] = []

    def add(part: Field | File) -> None:
        if len(parts) == _MAX_PARTS:
            raise UserError(f"The form has over {_MAX_PARTS} fields; send one photo and at most {MAX_ROWS} questions.")
        parts.append(part)

    boundary = parse_options_header(content_type)[1].get(b"boundary")
    in_memory = {"MAX_MEMORY_FILE_SIZE": MAX_BODY_BYTES}  # no photo is written to the disk
    with contextlib.suppress(FormParserError):
        FormParser(_MULTIPART, add, add, lambda: endings.append(True), boundary, config=in_memory).write(bytes(body))
    if not endings:
        raise UserError("The form is cut short or malformed; let the client write its Content-Type and boundary.")
    return parts
