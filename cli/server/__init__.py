"""`serve`: TF Serving's REST protocol and a page, on this machine."""
