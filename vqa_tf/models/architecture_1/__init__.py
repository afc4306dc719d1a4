"""Architecture 1 of the thesis (after Lu et al., 2015): an LSTM's last state times the photo's vector."""

from vqa_tf.models import Architecture

ARCHITECTURE = Architecture(extra_settings=("skip_connection",))
