"""Decoding photos and preparing them for a backbone."""

import pillow_heif

pillow_heif.register_heif_opener()
