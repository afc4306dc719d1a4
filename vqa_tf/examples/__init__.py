"""Questions about photos, and the files they come in."""
