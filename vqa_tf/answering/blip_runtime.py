"""Running BLIP's three networks: in Keras on a GPU, or else in LiteRT, which needs TensorFlow only to convert them."""

import functools
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vqa_tf.backbones.catalogue import PretrainedWeights
from vqa_tf.core.conversion import cached_tflite
from vqa_tf.core.errors import UserError
from vqa_tf.core.gpu import gpu_device
from vqa_tf.core.hashing import digest
from vqa_tf.core.litert import CORES, signature_runner
from vqa_tf.core.outputs import scratch_folder

Tokens = tuple[int, ...]
Prefix = tuple[int, Tokens]  # a question's index, and the tokens of its answer so far
Memory = dict[str, Any]  # the keys and values of each cross-attention layer, as arrays or as tensors on a GPU

_VERSION = 1  # raise this when a change to the port or to its quantisation changes the converted files
_PARTS = ("photo encoder", "question encoder", "answer decoder")
_MAX_THREADS = 8


@dataclass(frozen=True)
class EncodedQuestions:
    memory: Memory
    owners: np.ndarray
    """The index of the question that each token belongs to."""


class BlipRuntime:
    """Sequences are packed end to end. Each one's result is the same, but for rounding, as if it ran alone."""

    def __init__(self, weights: PretrainedWeights, size: int, precision: str) -> None:
        gpu = gpu_device()
        runners = _gpu_runners(weights, size, gpu) if gpu else _litert_runners(weights, size, precision)
        self._photo, self._question, self._answer = runners

    def encode_photo(self, pixels: np.ndarray) -> Memory:
        """Return the keys and values that all the questions about a photo attend to."""
        return self._photo(pixels=pixels[None])

    def encode_questions(self, photo: Memory, questions: Sequence[Tokens]) -> EncodedQuestions:
        """Return the keys and values that the answers to `questions` attend to."""
        owners = np.repeat(np.arange(len(questions)), [len(question) for question in questions])
        memory = self._question(
            **photo,
            tokens=np.concatenate(questions, dtype=np.int32),
            positions=np.concatenate([np.arange(len(question)) for question in questions], dtype=np.int32),
            mask=_mask(owners[:, None] == owners),
        )
        return EncodedQuestions(memory, owners)

    def next_logits(self, questions: EncodedQuestions, prefixes: Sequence[Prefix]) -> np.ndarray:
        """Return the logits of the token after each prefix, of shape (prefixes, vocabulary)."""
        rows: dict[Prefix, int] = {}  # a trie, so that prefixes share the tokens that they start with
        paths = [
            [rows.setdefault((owner, tokens[:end]), len(rows)) for end in range(1, len(tokens) + 1)]
            for owner, tokens in prefixes
        ]
        visible = np.zeros((len(rows), len(rows)), bool)
        for path in paths:
            visible[np.ix_(path, path)] = np.tri(len(path), dtype=bool)
        outputs = self._answer(
            **questions.memory,
            tokens=np.array([tokens[-1] for _, tokens in rows], np.int32),
            positions=np.array([len(tokens) - 1 for _, tokens in rows], np.int32),
            mask=_mask(visible),
            memory_mask=_mask(np.array([owner for owner, _ in rows])[:, None] == questions.owners),
            rows=np.array([path[-1] for path in paths], np.int32),
        )
        return np.asarray(outputs["logits"])


def _litert_runners(weights: PretrainedWeights, size: int, precision: str) -> list[Callable[..., Any]]:
    files = [
        cached_tflite(
            digest([weights.revision, part, size if part == "photo encoder" else None, precision, _VERSION]),
            f"BLIP's {part} ({number} of {len(_PARTS)})",
            functools.partial(_convert, weights, part, size, precision),
        )
        for number, part in enumerate(_PARTS, 1)
    ]
    return [signature_runner(file, min(CORES, _MAX_THREADS)) for file in files]


def _gpu_runners(weights: PretrainedWeights, size: int, device: str) -> list[Callable[..., Any]]:
    from vqa_tf.backbones.blip import part_runner  # imports TensorFlow

    tensors = weights.tensors()
    return [part_runner(tensors, part, size, device) for part in _PARTS]


def _convert(weights: PretrainedWeights, part: str, size: int, precision: str) -> bytes:
    """Convert in another process, because TensorFlow never gives back the gigabytes that this takes."""
    source = weights.tensor_file()
    with scratch_folder() as folder:
        out = folder / "part.tflite"
        command = [sys.executable, "-P", "-m", "vqa_tf.backbones.blip", *map(str, (source, part, size, precision, out))]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "CUDA_VISIBLE_DEVICES": ""}
        result = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace")
        if result.returncode:
            cause = result.stderr.strip().rpartition("\n")[2] or f"exit status {result.returncode}"
            raise UserError(
                f"Cannot prepare BLIP's {part} ({cause}); it needs about 5 GB of free memory and 2 GB of free disk "
                "space, so make room and run the command again."
            )
        return out.read_bytes()


def _mask(visible: np.ndarray) -> np.ndarray:
    return np.where(visible, np.float32(0), np.float32(-1e9))
