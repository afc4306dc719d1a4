"""Settings that give a model its shape. They are stored with it."""

from dataclasses import dataclass

from vqa_tf.models.architectures import ARCHITECTURES
from vqa_tf.settings.data import PhotoSettings
from vqa_tf.settings.fields import setting

FREE_SETTINGS = ("dropout", "max_words", "share_prefixes")  # no weight depends on these, so `--init` leaves them open


@dataclass(frozen=True, kw_only=True)
class EncoderSettings(PhotoSettings):
    """What a model and its autoencoder have in common."""

    arch: str = setting("1", "Architecture.", choices=ARCHITECTURES)
    embedding_size: int = setting(200, "Width of a learnt word vector. Mlp and routed have none.", least=1, below=8193)
    lstm_size: int = setting(256, "Width of the LSTM.", least=1, below=8193)
    lstm_layers: int = setting(1, "Stacked LSTM layers.", least=1, below=9)
    dropout: float = setting(0.3, "Share of activations dropped in training, to the nearest 256th.", below=1)
    max_words: int = setting(26, "Words read of each question or sentence.", least=1, below=257)
    centre_features: bool = setting(True, "Subtract the training photos' mean from their features.")
    share_prefixes: bool = setting(True, "On a CPU, run the LSTM once for each opening that questions share.")


@dataclass(frozen=True, kw_only=True)
class ModelSettings(EncoderSettings):
    fusion_size: int = setting(512, "Width at which question and photo meet.", least=1, below=16385)
    skip_connection: bool = setting(True, "Architecture 1: fuse as u + uv, not uv.")
    encoder: str = setting(
        "bow", "Mlp, routed: a bag of words, or the mean of or an LSTM over --vectors.", choices=("bow", "mean", "lstm")
    )
    fit_routes: bool = setting(True, 'Routed: keep questions such as "Is it red or blue?" off the yes/no route.')
    attention: str = setting("alternating", "Co-attention: its kind.", choices=("parallel", "alternating", "report"))
    cell_places: bool = setting(True, "Co-attention: tell each cell where in the photo it lies.")
    attention_size: int = setting(64, "Co-attention: width at which places are scored.", least=1, below=8193)
