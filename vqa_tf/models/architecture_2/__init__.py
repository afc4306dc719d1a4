"""Architecture 2 of the thesis (after Ren et al., 2015): the photo is the LSTM's first word."""

from vqa_tf.models import Architecture

ARCHITECTURE = Architecture()
