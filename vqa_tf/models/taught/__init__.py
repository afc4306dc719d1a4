"""The memory that a grounded model is given by `teach --photos` and `train --init`, and the layers that read it."""
