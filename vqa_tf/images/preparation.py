"""Bringing a photo to the size that a backbone takes. Scaling and means live inside the backbone."""

from dataclasses import dataclass

import numpy as np
from PIL import Image


@dataclass(frozen=True)
class Preparation:
    size: int
    centre_square: bool = False
    """Keep the central square; otherwise the whole photo is squashed."""

    def box(self, size: tuple[int, int]) -> tuple[int, int, int, int]:
        """Left, top, right and bottom of what is kept of a photo of this width and height."""
        width, height = (min(size),) * 2 if self.centre_square else size
        left, top = (size[0] - width) // 2, (size[1] - height) // 2
        return left, top, left + width, top + height

    def __call__(self, image: Image.Image) -> np.ndarray:
        """Pixels of shape (size, size, 3), uint8, by antialiased bilinear resizing."""
        if self.centre_square:
            image = image.crop(self.box(image.size))
        return np.asarray(image.resize((self.size, self.size), Image.Resampling.BILINEAR))
