"""Choosing the nouns to hold out: a share of each cluster of nouns that are asked about alike."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.cluster.vq import kmeans2

from vqa_tf.errors import UserError
from vqa_tf.examples.example import Example
from vqa_tf.examples.types import question_type
from vqa_tf.settings.preparing import SplitSettings
from vqa_tf.text.english import English
from vqa_tf.text.plurals import plural
from vqa_tf.text.tokenizer import tokenize

_RESTARTS = 40


def choose_novel_nouns(
    examples: Sequence[Example], nouns: Sequence[frozenset[str]], english: English, settings: SplitSettings
) -> list[str]:
    """`nouns` holds each example's nouns."""
    histograms: dict[str, Counter[str]] = defaultdict(Counter)
    for example, found in zip(examples, nouns, strict=True):
        kind = question_type(example)
        for noun in found:
            histograms[noun][kind] += 1
    uses = Counter(word for example in examples for word in set(tokenize(example.question)))
    candidates = [
        noun
        for noun, histogram in sorted(histograms.items())
        # The tagger now and then takes any word for a noun: "can", "wearing".
        if histogram.total() >= max(settings.min_count, (uses[noun] + uses[plural(noun)]) / 2)
        and english.names_object(noun)
    ]
    if len(candidates) < 2:
        raise UserError(
            f"Fewer than two objects are named in {settings.min_count} questions; "
            "lower --min-count, or give --novel-words or --random."
        )
    kinds = sorted({kind for noun in candidates for kind in histograms[noun]})
    profiles = np.array([[histograms[noun][kind] for kind in kinds] for noun in candidates], float)
    random = np.random.default_rng(settings.seed)
    cluster = _clusters(profiles / np.linalg.norm(profiles, axis=1, keepdims=True), settings.clusters, random)

    # Every fifth noun in order of cluster, so that small clusters' fractions add up instead of vanishing.
    order = np.lexsort((random.random(len(cluster)), cluster))
    count = int(np.clip(round(settings.share * len(order)), 1, len(order) - 1))
    return sorted(candidates[order[int((index + 0.5) * len(order) / count)]] for index in range(count))


def _clusters(points: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    count = min(count, len(np.unique(points.round(9), axis=0)))
    with warnings.catch_warnings(action="ignore"):  # a try with an empty cluster just loses
        tries = [kmeans2(points, count, iter=30, minit="++", seed=random) for _ in range(_RESTARTS)]
    return min(tries, key=lambda tried: np.square(points - tried[0][tried[1]]).sum())[1]
