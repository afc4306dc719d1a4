"""Splitting text into the pieces of a SentencePiece unigram model, as SigLIP's text tower reads it."""

import math

import numpy as np
import sentencepiece

_UNKNOWN_PENALTY = 10  # SentencePiece scores an unknown character this far below its rarest piece


class PieceTokenizer:
    """A callable that returns a text's piece ids, exactly as tensorflow-text 2.22 gives them.

    Two splits can tie, such as "m mm" and "mm m". The sentencepiece and tokenizers libraries each round differently
    and may pick the other, which would change the text vectors that stores and models hold. So the library only reads
    the model and normalises the text, and the search is done here.

    Args:
        model: The content of a `.model` file that falls back to bytes for unknown characters.
    """

    def __init__(self, model: bytes) -> None:
        self._model = pieces = sentencepiece.SentencePieceProcessor(model_proto=model)
        self._scores = {
            pieces.id_to_piece(index): pieces.get_score(index)
            for index in range(len(pieces))
            if not (pieces.is_control(index) or pieces.is_unknown(index) or pieces.is_byte(index))
        }
        self._max_length = max(map(len, self._scores))
        self._unknown_score = np.float32(min(self._scores.values()) - _UNKNOWN_PENALTY)

    def __call__(self, text: str) -> list[int]:
        names: list[str] = []
        for piece in self._best_split(self._model.normalize(text)):
            names += [piece] if piece in self._scores else [f"<0x{byte:02X}>" for byte in piece.encode()]
        return [self._model.piece_to_id(name) for name in names]

    def _best_split(self, text: str) -> list[str]:
        """Return the split with the highest total score (Viterbi's algorithm)."""
        totals, starts = [0.0] + [-math.inf] * len(text), [0] * (len(text) + 1)  # by the end of the last piece
        for end in range(1, len(text) + 1):
            for start in range(max(end - self._max_length, 0), end):
                if (score := self._scores.get(text[start:end])) is not None:
                    total = totals[start] + score
                elif start == end - 1:
                    total = float(np.float32(totals[start]) + self._unknown_score)
                else:
                    continue
                if total > totals[end]:  # compared as float64 but kept as float32, which is what settles a tie
                    totals[end], starts[end] = float(np.float32(total)), start
        pieces, end = [], len(text)
        while end:
            pieces.append(text[starts[end] : end])
            end = starts[end]
        return pieces[::-1]
