"""Errors, files, hashes, manifests, weight files, and the set-up of TensorFlow and LiteRT."""
