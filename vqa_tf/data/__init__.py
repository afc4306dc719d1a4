"""Questions about photos: reading, checking, splitting and writing them, and decoding the photos."""

import pillow_heif

pillow_heif.register_heif_opener()
