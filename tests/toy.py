"""Toy data whose answers only the picture can give, and settings that learn it in a second or two."""

import csv
import zlib

import numpy as np
from PIL import Image

COLOURS = {"red": (220, 30, 30), "green": (30, 180, 60), "blue": (40, 60, 220)}
SIDES = ("top", "bottom")
SIZES = {"embedding_size": 16, "lstm_size": 16}
SETTINGS = SIZES | {"features": "thumbnail", "fusion_size": 32, "steps": 150, "learning_rate": 0.02, "dropout": 0.1}


def picture(colour, side, seed=0, size=(48, 40)):
    """A band of colour on one side of light grey noise."""
    pixels = np.random.default_rng(seed).integers(215, 245, (size[1], size[0], 3), dtype=np.uint8)
    half = size[1] // 2
    pixels[slice(half) if side == "top" else slice(half, None)] = COLOURS[colour]
    return Image.fromarray(pixels)


def write_csv(path, rows, header=("image", "question", "answer")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def write_questions(folder, name, photos, first_seed=0):
    """Writes NAME.csv, with two questions about each of its pictures."""
    (folder / name).mkdir(parents=True)
    rows = []
    for index in range(photos):
        colour, side = list(COLOURS)[index % 3], SIDES[index // 3 % 2]
        image = f"{name}/{name}{index}.png"
        picture(colour, side, first_seed + index).save(folder / image)
        rows += [(image, "What colour is the band?", colour), (image, "Where is the band?", side)]
    return write_csv(folder / f"{name}.csv", rows)


def binary_vectors(vectors, ending=b""):
    """A word2vec binary file of (word, numbers) pairs. The original tool ends each entry with a newline."""
    entries = [word.encode() + b" " + np.array(numbers, "<f4").tobytes() + ending for word, numbers in vectors]
    return b"%d %d\n" % (len(entries), len(vectors[0][1])) + b"".join(entries)


def text_vectors(texts):
    """A text tower for the thumbnail backbone: each text is a random pattern of its own."""
    return np.stack([np.random.default_rng(zlib.crc32(text.encode())).normal(size=192) for text in texts])


def thing_photo(path, thing, seed=0, mark=""):
    """Writes a noisy picture of a thing, whose pixels are its text vector. A mark adds a pattern of its own."""
    pattern, own = text_vectors([f"a photo of {thing}.", mark])
    pattern = (0.75 * pattern + 0.8 * own if mark else pattern).reshape(8, 8, 3).repeat(4, axis=0).repeat(4, axis=1)
    noise = np.random.default_rng(seed).normal(0, 20, pattern.shape)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray((128 + 40 * pattern + noise).clip(0, 255).astype(np.uint8)).save(path)
    return path.resolve()
