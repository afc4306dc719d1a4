"""Finding the photos that are resized or re-saved copies of each other.

Two photos are copies if they differ by no more than their sizes and compression explain. Frames from a fixed camera
share both, and are compared pixel by pixel. The tolerances were chosen on COCO and ImageNet photos.
"""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
from PIL import ImageChops, ImageFilter

from vqa_tf.core.arrays import chunked
from vqa_tf.core.hashing import photo_hash
from vqa_tf.data.images import open_photo
from vqa_tf.data.signatures import SKETCH_BYTES, cached_thumbnails

_TREES, _WINDOW = 10, 12  # in each tree, a photo is compared with this many neighbours on either side
_MAX_CANDIDATES = 4  # whose thumbnails are compared with a photo's
_MAX_ROUNDS = 4
_SAME_PIXELS = 0.75  # the distance within which a photo stays when it is saved again with the same settings
_RIVAL_RATIO = 1.4
_MAX_PIXEL_DIFFERENCE = 16  # of 255, as a mean over 3 x 3 pixels; saving a JPEG again with its settings moves less


def find_originals(signatures: np.ndarray, images: Iterable[Path]) -> np.ndarray:
    """Return, for each photo, the index of the best photo among its copies, which may be itself.

    A photo joins only the one better photo that is nearest to it. So a blurred copy that could come from either of two
    frames never joins those frames. The signatures must come from `photo_signatures(images)`.
    """
    file_of = {int.from_bytes(photo_hash(image), "little"): image for image in images}
    side, loss = signatures["side"].astype(int), signatures["loss"]
    roots = np.lexsort((signatures["photo"], loss, -side))  # the best first
    original = np.arange(len(signatures))
    # The many copies of one photo can hide another from a window, so the search is repeated without those found.
    for _ in range(_MAX_ROUNDS):
        copy, better = _nearest_better(signatures[roots], file_of)
        if not len(copy):
            break
        original[roots[copy]] = roots[better]
        roots = np.delete(roots, copy)
    while not np.array_equal(original, original[original]):
        original = original[original]
    return original


def find_matches(signatures: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the photos that are copies of `known` ones, and the index of the known one for each.

    A photo has several entries if it matches several. This needs no thumbnails, which a model does not keep. In their
    place is a ratio test: a photo that is about as near to two frames of one camera is taken for a new frame.
    """
    query, other = _known_neighbours(signatures, known)
    distance = _distance(signatures[query], known[other])
    camera = query << 32 | known["encoding"][other].astype(int) << 16 | known["side"][other]
    order = np.lexsort((distance, camera))
    query, other, distance, camera = query[order], other[order], distance[order], camera[order]
    nearest = np.searchsorted(camera, camera)
    is_rival = _distance(known[other], known[other[nearest]]) > _SAME_PIXELS
    is_unclear = np.isin(camera, camera[is_rival & (distance < _RIVAL_RATIO * distance[nearest])])
    is_match = ~is_rival & ~is_unclear & (distance <= _sketch_tolerance(signatures[query], known[other]))
    # Near several known photos of its own size and settings, a photo is one more frame or page of theirs.
    has_siblings = np.searchsorted(camera, camera, side="right") - nearest > 1
    is_match &= ~has_siblings | (signatures["encoding"][query] != known["encoding"][other])
    return query[is_match], other[is_match]


def _known_neighbours(signatures: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pair each photo with the known ones whose sketches are near its own."""
    pairs = [np.empty(0, int)]
    for order in _tree_orders(np.concatenate([known, signatures])) if len(known) and len(signatures) else ():
        is_known = order < len(known)
        neighbours, query = order[is_known], order[~is_known] - len(known)
        position, queries = np.cumsum(is_known)[~is_known], signatures[query]
        for offset in range(-_WINDOW, _WINDOW):
            other = neighbours[(position + offset).clip(0, len(neighbours) - 1)]
            pairs.append((query * len(known) + other)[_is_near(queries, known[other])])
        pairs = [np.unique(np.concatenate(pairs))]
    return np.divmod(pairs[0], max(len(known), 1))


def _nearest_better(signatures: np.ndarray, file_of: Mapping[int, Path]) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the photos that are copies of earlier ones, and the nearest such one for each."""
    copy, better = _candidates(signatures)
    is_match = [_thumbnails_match(*signatures[pairs.T]) for pairs in chunked(np.stack([copy, better], axis=1), 2048)]
    matches = np.flatnonzero(np.concatenate([[], *is_match]))
    copies, nearest = np.unique(copy[matches], return_index=True)
    originals = better[matches[nearest]]
    is_copy = np.array(
        [
            one["encoding"] != other["encoding"] or _pixels_match(file_of[one["photo"]], file_of[other["photo"]])
            for one, other in zip(signatures[copies], signatures[originals], strict=True)
        ],
        bool,
    )
    return copies[is_copy], originals[is_copy]


def _pixels_match(first: Path, second: Path) -> bool:
    """Return whether two photos of one size agree everywhere. A thumbnail hides a meter's reading or a bill's total."""
    one, other = open_photo(first), open_photo(second)
    if one.size != other.size:
        return False
    difference = ImageChops.difference(one, other).filter(ImageFilter.BoxBlur(1))
    return bool(np.asarray(difference).max() <= _MAX_PIXEL_DIFFERENCE)


def _candidates(signatures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pair each photo with the few earlier ones whose sketches are nearest to its own, the nearest first."""
    copy = better = np.empty(0, int)
    for order in _tree_orders(signatures) if len(signatures) > 1 else ():
        in_order, pairs = signatures[order], [copy * len(order) + better]
        for offset in range(1, _WINDOW + 1):
            is_near = _is_near(in_order[:-offset], in_order[offset:])
            first, second = order[:-offset][is_near], order[offset:][is_near]
            pairs.append(np.maximum(first, second) * len(order) + np.minimum(first, second))
        copy, better = np.divmod(np.unique(np.concatenate(pairs)), len(order))
        by_distance = np.lexsort((_distance(signatures[copy], signatures[better]), copy))
        kept = by_distance[np.arange(len(copy)) - np.searchsorted(copy, copy) < _MAX_CANDIDATES]
        copy, better = copy[kept], better[kept]
    return copy, better


def _tree_orders(signatures: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the photos' order in the leaves of several random k-d trees, in which similar photos tend to be close.

    A fixed number of neighbours keeps the cost near linear. An exact search is quadratic when many photos are alike.
    """
    from scipy.spatial import KDTree  # slow to import

    rng = np.random.default_rng(0)
    for _ in range(_TREES if len(signatures) > _WINDOW else 1):
        points = signatures["sketch"][:, rng.permutation(SKETCH_BYTES)[: SKETCH_BYTES // 2]]
        shift = rng.integers(0, 256, points.shape[1], np.uint8)  # moves the place where the values wrap around
        yield KDTree(points + shift, leafsize=4).indices


def _distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the root mean square difference of sketches. Five units are about one of a thumbnail's 256 levels."""
    difference = (first["sketch"] - second["sketch"]).view(np.int8).astype(np.float32)
    return np.sqrt(np.einsum("ij,ij->i", difference, difference) / SKETCH_BYTES)


def _degradation(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each pair's smaller side, the loss that may separate the two, and whether their sizes differ."""
    loss = np.where(first["encoding"] == second["encoding"], 0, np.maximum(first["loss"], second["loss"]))
    side = np.minimum(first["side"], second["side"])
    return np.maximum(side, 48), np.minimum(loss, 32), first["side"] != second["side"]  # within reason for icons


def _sketch_tolerance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the distance that each pair's sizes and compression explain."""
    side, loss, is_resized = _degradation(first, second)
    return _SAME_PIXELS + 1.25 * (is_resized | (loss > 0)) + loss * (0.04 + 25 / side) + is_resized * 300 / side


def _is_near(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return whether each pair's sketches are near enough to deserve a closer look."""
    return _distance(first, second) <= 2 * _sketch_tolerance(first, second) + 1.5


def _thumbnails_match(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return whether each pair's thumbnails agree in every cell, so that one small changed object counts."""
    side, loss, is_resized = (values.reshape(-1, 1, 1, 1) for values in _degradation(first, second))
    is_match = np.ones(len(first), bool)
    # Compression blurs colour over more pixels than brightness. Resizing changes a cell more where there is an edge.
    for one, other, blur in zip(cached_thumbnails(first), cached_thumbnails(second), (55, 85), strict=True):
        edges = np.minimum(_local_range(one), _local_range(other))
        tolerance = 3 + loss * (0.1 + (blur / side) ** 2) + edges * (0.03 + is_resized * (0.03 + 14 / side))
        is_match &= (np.abs(one.astype(np.int16) - other) <= tolerance).all(axis=(1, 2, 3))
    return is_match


def _local_range(planes: np.ndarray) -> np.ndarray:
    """Return the range of the 3 x 3 cells around each cell of planes of shape (photos, channels, side, side)."""
    side, padded = planes.shape[-1], np.pad(planes, [(0, 0), (0, 0), (1, 1), (1, 1)], "edge")
    return np.ptp([padded[..., row : row + side, column : column + side] for row, column in np.ndindex(3, 3)], axis=0)
