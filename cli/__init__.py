"""The vqa-tf command."""
