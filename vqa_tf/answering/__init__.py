"""Answering with a model folder or an export."""
