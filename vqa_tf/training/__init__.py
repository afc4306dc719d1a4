"""Fitting models and autoencoders."""
