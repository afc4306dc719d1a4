"""The local server, which offers TF Serving's REST protocol and a web page."""
