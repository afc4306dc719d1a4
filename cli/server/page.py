"""The endpoints that the web page calls: `/preview`, and `/ask`, which also takes a form."""

import base64
import dataclasses
import functools
from typing import Any

from fastapi import APIRouter, Request, Response
from PIL import Image

from vqa_tf.answering.answerer import Query
from vqa_tf.answering.ask import Reply, checked_questions
from vqa_tf.answering.attention import SIDE, Attention, draw_attention, encode_image, shrink_photo
from vqa_tf.cli.server.batcher import Batcher
from vqa_tf.cli.server.bodies import RequestLimiter, as_bytes, as_rows, as_text, json_object
from vqa_tf.cli.server.forms import is_form, read_form
from vqa_tf.data.images import open_photo

_PREVIEW_SIDE = 1024


def _data_url(picture: Image.Image) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(encode_image(picture, 'JPEG')).decode()}"


def _preview(body: bytearray) -> dict[str, str]:
    """Return the photo as the model will get it, in a format that every browser shows."""
    photo = open_photo(as_bytes(json_object(body).get("photo"), "photo"), min_side=_PREVIEW_SIDE)
    photo.thumbnail((_PREVIEW_SIDE, _PREVIEW_SIDE))
    return {"picture": _data_url(photo)}


def _attention_json(photo: Image.Image, attention: Attention) -> dict[str, Any]:
    picture, caption = draw_attention(photo, attention)
    return {
        "picture": _data_url(picture),
        "caption": caption,
        "regions": attention.regions.tolist(),
        "words": attention.words,
    }


def page_routes(batcher: Batcher, limiter: RequestLimiter, min_score: float) -> APIRouter:
    """Return the routes that check the page's photo and answer its questions."""
    router = APIRouter()

    def answer(photo: bytes, questions: list[str], *, with_attention: bool) -> list[dict[str, Any]]:
        rankings = batcher.answer([Query(photo, question) for question in checked_questions(questions)])
        small = shrink_photo(open_photo(photo, min_side=SIDE)) if with_attention else None
        return [
            dataclasses.asdict(Reply.of(question, ranking, batcher.answerer, min_score))
            | ({"attention": _attention_json(small, ranking.attention)} if small and ranking.attention else {})
            for question, ranking in zip(questions, rankings, strict=True)
        ]

    def answer_json(body: bytearray) -> list[dict[str, Any]]:
        content = json_object(body)
        questions = [as_text(question, "question") for question in as_rows(content.get("questions"), "questions")]
        return answer(as_bytes(content.pop("photo", None), "photo"), questions, with_attention=batcher.has_attention)

    def answer_form(content_type: str, body: bytearray) -> list[dict[str, Any]]:
        return answer(*read_form(content_type, body), with_attention=False)  # a picture would fill the terminal

    @router.post("/preview")
    async def preview_photo(request: Request) -> Response:
        return await limiter.reply(request, _preview)

    @router.post("/ask")
    async def ask_about_photo(request: Request) -> Response:
        content_type = request.headers.get("content-type", "")
        respond = functools.partial(answer_form, content_type) if is_form(content_type) else answer_json
        return await limiter.reply(request, respond)

    return router
