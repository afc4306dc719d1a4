"""Our BLIP against transformers' own, on a file of questions with answers.

python -m benchmarks.blip_parity DATA

transformers is asked one question at a time, because its decoder attends to a batch's padding.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from transformers import BlipForQuestionAnswering, BlipProcessor

from vqa_tf.answering.blip import MAX_ANSWER_TOKENS, Blip, join_word_pieces
from vqa_tf.answering.predict import rank_examples
from vqa_tf.backbones.catalogue import BLIP
from vqa_tf.data.example import Example
from vqa_tf.data.images import open_photo
from vqa_tf.data.reading import read_questions
from vqa_tf.evaluation.rules import score_answers


@torch.inference_mode()
def original_answers(examples: list[Example]) -> list[str]:
    """Return the answers of `generate`, with each photo encoded once."""
    processor = BlipProcessor.from_pretrained(BLIP.repository, revision=BLIP.revision)
    model = BlipForQuestionAnswering.from_pretrained(BLIP.repository, revision=BLIP.revision).eval()
    tokenizer, answers, last_photo = processor.tokenizer, [], None
    for example in examples:
        if example.image != last_photo:
            pixels = processor.image_processor(open_photo(example.image), return_tensors="pt").pixel_values
            patches, last_photo = model.vision_model(pixels)[0], example.image
        question = tokenizer(example.question, return_tensors="pt").input_ids
        tokens = model.text_decoder.generate(
            torch.full((1, 1), model.decoder_start_token_id),
            encoder_hidden_states=model.text_encoder(question, encoder_hidden_states=patches)[0],
            eos_token_id=tokenizer.sep_token_id,
            pad_token_id=tokenizer.pad_token_id,
            max_new_tokens=MAX_ANSWER_TOKENS,
        )
        answers.append(join_word_pieces(tokenizer.convert_ids_to_tokens(tokens[0, 1:], skip_special_tokens=True)))
    return answers


if __name__ == "__main__":
    rows = sorted(read_questions(Path(sys.argv[1])).examples, key=lambda example: example.image)
    original = original_answers(rows)
    print(f"transformers: accuracy {100 * score_answers(rows, original, 'exact').mean():.2f} on {len(rows):,} rows")
    for precision in ("int8", "float32"):
        ours = [ranking.best_answer() for ranking in rank_examples(Blip(precision=precision), rows)]
        same, accuracy = np.mean(np.array(ours) == original), score_answers(rows, ours, "exact").mean()
        print(f"{precision}: the same answer on {100 * same:.2f}%, accuracy {100 * accuracy:.2f}", flush=True)
