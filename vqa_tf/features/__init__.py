"""Computing image features from photos, and caching them on disk."""
