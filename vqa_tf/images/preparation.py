"""Bringing a photo to the size that a backbone takes. Scaling and means live inside the backbone."""

from dataclasses import dataclass

import numpy as np
from PIL import Image


@dataclass(frozen=True)
class Preparation:
    size: int
    centre_square: bool = False
    """Keep the central square; otherwise the whole photo is squashed."""

    def __call__(self, image: Image.Image) -> np.ndarray:
        """Pixels of shape (size, size, 3), uint8, by antialiased bilinear resizing."""
        if self.centre_square:
            side = min(image.size)
            left, top = (image.width - side) // 2, (image.height - side) // 2
            image = image.crop((left, top, left + side, top + side))
        return np.asarray(image.resize((self.size, self.size), Image.Resampling.BILINEAR))
