"""The `vqa-tf` command, with the demo, the experiment runner and the server."""
