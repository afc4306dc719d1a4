"""Preparing inputs: downloads, checks, stored features, splits, word lists and photo-sentence pairs."""
