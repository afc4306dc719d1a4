"""The basic model of Sharma et al.: the photo's vector joined to the question's, then two hidden layers."""

from vqa_tf.models import Architecture

ARCHITECTURE = Architecture(defaults={"learning_rate": 3e-3}, extra_settings=("encoder", "vectors"))
