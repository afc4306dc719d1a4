"""Keras layers that any architecture may use."""
