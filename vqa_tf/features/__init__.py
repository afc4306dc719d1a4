"""From photos to stored feature vectors."""
