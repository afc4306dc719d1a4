"""Every setting with its default, and the TOML files that supply values. Nothing here is slow to import."""
