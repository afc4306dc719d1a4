"""Every setting with its default, and the files that supply them. Nothing here is slow to import."""
