"""The page's files, and the endpoint that it asks."""

import base64
import dataclasses
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request, Response
from PIL import Image

from vqa_tf.answering.ask import ask, checked_questions, replies_from
from vqa_tf.answering.attention import Attention
from vqa_tf.answering.attention_picture import SIDE, encoded, lit_photo, shrunk
from vqa_tf.cli.server.admission import Admission
from vqa_tf.cli.server.batcher import Batcher
from vqa_tf.cli.server.json_values import as_bytes, as_rows, as_text, json_object
from vqa_tf.images.photos import open_photo
from vqa_tf.settings.answering import AskSettings

_FILES = {
    "/": ("page.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def _shown(photo: Image.Image, attention: Attention) -> dict[str, Any]:
    jpeg = base64.b64encode(encoded(lit_photo(photo, attention), "JPEG")).decode()
    return {
        "picture": f"data:image/jpeg;base64,{jpeg}",
        "regions": attention.regions.tolist(),
        "words": attention.words,
    }


def page_routes(batcher: Batcher, admission: Admission, min_score: float) -> APIRouter:
    router = APIRouter()

    def add_file(address: str, name: str, media_type: str) -> None:
        content = Path(__file__).with_name(name).read_bytes()

        @router.api_route(address, methods=["GET", "HEAD"])
        async def file() -> Response:
            return Response(content, headers=_HEADERS, media_type=media_type)

    for address, (name, media_type) in _FILES.items():
        add_file(address, name, media_type)

    def answer(body: bytearray) -> list[dict[str, Any]]:
        content = json_object(body)
        questions = [as_text(question, "question") for question in as_rows(content.get("questions"), "questions")]
        photo = as_bytes(content.pop("photo", None), "photo")
        if not (batcher.has_attention and questions):
            return [dataclasses.asdict(reply) for reply in ask(photo, questions, batcher, min_score=min_score)]
        scores, attentions = batcher.explain(photo, checked_questions(questions))
        replies = replies_from(batcher, questions, scores, AskSettings(min_score=min_score))
        small = shrunk(open_photo(photo, least_side=SIDE))
        return [
            dataclasses.asdict(reply) | {"attention": _shown(small, attention)}
            for reply, attention in zip(replies, attentions, strict=True)
        ]

    @router.post("/ask")
    async def ask_about_photo(request: Request) -> Response:
        return await admission.reply(request, answer)

    return router
