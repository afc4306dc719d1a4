"""The architectures, their layers and the model folder."""
