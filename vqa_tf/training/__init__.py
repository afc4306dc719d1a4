"""Training models, autoencoders and attribute predictors, and deriving new models from trained ones."""
