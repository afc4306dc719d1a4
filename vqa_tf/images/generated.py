"""Pictures made from a seed, for wherever a photo is needed and a user's must not be used."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter


def generated_picture(seed: int, size: int = 224) -> Image.Image:
    """Overlapping shapes of all sizes (a "dead leaves" picture), whose statistics resemble a photo's."""
    random = np.random.default_rng(seed)
    picture = Image.new("RGB", (size, size), "grey")
    pen = ImageDraw.Draw(picture)
    for radius in sorted(size * 0.012 / np.sqrt(random.uniform(0.0005, 1, 500)), reverse=True):
        colour = (random.uniform(0, 255) + random.normal(0, 35, 3)).clip(0, 255).astype(int)
        corners = random.uniform(0, size, 2) + random.normal(0, radius * 1.5, (4, 2))
        if random.random() < 0.5:
            pen.polygon(corners.ravel().tolist(), fill=tuple(colour))
        else:
            pen.ellipse([*corners.min(axis=0), *corners.max(axis=0)], fill=tuple(colour))
    return picture.filter(ImageFilter.GaussianBlur(0.6))
