"""Pre-training, as in the thesis: sentence autoencoders and the attribute predictor."""
