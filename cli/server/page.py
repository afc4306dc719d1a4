"""The routes of the web page: its static files and the `/ask` endpoint."""

import base64
import dataclasses
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request, Response
from PIL import Image

from vqa_tf.answering.answerer import Query
from vqa_tf.answering.ask import Reply, checked_questions
from vqa_tf.answering.attention import SIDE, Attention, encode_image, lit_photo, shrink_photo
from vqa_tf.cli.hosting import page_files
from vqa_tf.cli.server.batcher import Batcher
from vqa_tf.cli.server.bodies import RequestLimiter, as_bytes, as_rows, as_text, json_object
from vqa_tf.data.images import open_photo


def _attention_json(photo: Image.Image, attention: Attention) -> dict[str, Any]:
    jpeg = base64.b64encode(encode_image(lit_photo(photo, attention), "JPEG")).decode()
    return {
        "picture": f"data:image/jpeg;base64,{jpeg}",
        "regions": attention.regions.tolist(),
        "words": attention.words,
    }


def page_routes(batcher: Batcher, limiter: RequestLimiter, min_score: float) -> APIRouter:
    """Return the routes that serve the page and answer its questions."""
    router = page_files(Path(__file__).parent)

    def answer(body: bytearray) -> list[dict[str, Any]]:
        content = json_object(body)
        questions = [as_text(question, "question") for question in as_rows(content.get("questions"), "questions")]
        photo = as_bytes(content.pop("photo", None), "photo")
        rankings = batcher.answer([Query(photo, question) for question in checked_questions(questions)])
        small = shrink_photo(open_photo(photo, min_side=SIDE)) if batcher.has_attention else None
        return [
            dataclasses.asdict(Reply.of(question, ranking, batcher.answerer, min_score))
            | ({"attention": _attention_json(small, ranking.attention)} if small and ranking.attention else {})
            for question, ranking in zip(questions, rankings, strict=True)
        ]

    @router.post("/ask")
    async def ask_about_photo(request: Request) -> Response:
        return await limiter.reply(request, answer)

    return router
