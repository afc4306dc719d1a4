"""From 640 x 480 JPEG files to the answers to five questions about each.

The peer is transformers with each photo encoded once and its questions in one batch.
"""

import copy
import itertools
import warnings
from collections.abc import Callable
from pathlib import Path

import torch
from PIL import Image
from torch.ao.quantization import quantize_dynamic
from transformers import BlipForQuestionAnswering, BlipProcessor

from benchmarks.inputs import Inputs, write_photos
from benchmarks.race import Contestant, race
from vqa_tf.answering.answerer import Query
from vqa_tf.answering.blip import MAX_ANSWER_TOKENS, Blip
from vqa_tf.backbones.catalogue import BLIP

QUESTIONS = [
    "What is in the picture?",
    "Is there a person in this photo?",
    "How many chairs are there?",
    "What color is the wall on the left?",
    "Where was this photo taken?",
]
PHOTOS = 12
_HAS_VNNI = any(torch.cpu.get_capabilities().get(name) for name in ("avx_vnni", "avx512_vnni"))
TARGET = 3 if _HAS_VNNI else 1.5  # these instructions make int8 much faster


def answer(inputs: Inputs) -> float:
    photos = write_photos(inputs.scratch / "blip-photos", PHOTOS)
    blip = Blip()
    processor = BlipProcessor.from_pretrained(BLIP.repository, revision=BLIP.revision)
    original = BlipForQuestionAnswering.from_pretrained(BLIP.repository, revision=BLIP.revision).eval()

    def each_photo(work: Callable[[Path], object]) -> Contestant:
        remaining = itertools.cycle(photos)

        def contestant() -> int:
            work(next(remaining))
            return len(QUESTIONS)

        return contestant

    def ours(top: int) -> Contestant:
        return each_photo(lambda photo: blip.answer([Query(photo, question) for question in QUESTIONS], top))

    def peer(model: BlipForQuestionAnswering) -> Contestant:
        @torch.inference_mode()
        def work(photo: Path) -> list[str]:
            batch = processor(Image.open(photo), QUESTIONS, padding=True, return_tensors="pt")
            patches = model.vision_model(batch.pixel_values)[0].expand(len(QUESTIONS), -1, -1)
            encoded = model.text_encoder(batch.input_ids, batch.attention_mask, encoder_hidden_states=patches)[0]
            tokens = model.text_decoder.generate(
                torch.full((len(QUESTIONS), 1), model.decoder_start_token_id),
                encoder_hidden_states=encoded,
                encoder_attention_mask=batch.attention_mask,
                eos_token_id=processor.tokenizer.sep_token_id,
                pad_token_id=processor.tokenizer.pad_token_id,
                max_new_tokens=MAX_ANSWER_TOKENS,
            )
            return processor.batch_decode(tokens, skip_special_tokens=True)

        return each_photo(work)

    with warnings.catch_warnings(action="ignore"):
        contestants = {
            "vqa-tf": ours(top=1),
            "transformers, float": peer(original),
            "transformers, dynamic int8": peer(quantize_dynamic(copy.deepcopy(original), {torch.nn.Linear})),
            "vqa-tf, with four runners-up": ours(top=5),
        }
        return race("questions", contestants, seconds=5)
