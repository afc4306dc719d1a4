"""Makes inputs: downloads, splits, vocabularies and weak pairs."""
