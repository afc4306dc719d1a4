"""Answer questions about photos. Each command of `vqa-tf` is a function here, imported on first use."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # for editors and type checkers
    from vqa_tf.answering.ask import ask as ask
    from vqa_tf.answering.loading import load_model as load_model
    from vqa_tf.answering.predict import predict as predict
    from vqa_tf.cli.experiment import run_experiment as run_experiment
    from vqa_tf.cli.review.serving import review as review
    from vqa_tf.cli.server.serving import serve as serve
    from vqa_tf.core.errors import UserError as UserError
    from vqa_tf.data_prep.check import check as check
    from vqa_tf.data_prep.download import download as download
    from vqa_tf.data_prep.features import store_features as store_features
    from vqa_tf.data_prep.pair import make_pairs as make_pairs
    from vqa_tf.data_prep.split import split as split
    from vqa_tf.data_prep.vocab import make_vocabulary as make_vocabulary
    from vqa_tf.evaluation.evaluate import evaluate as evaluate
    from vqa_tf.exports.export import export as export
    from vqa_tf.exports.verify import verify as verify
    from vqa_tf.features.inputs import trust as trust
    from vqa_tf.training.fuse import fuse as fuse
    from vqa_tf.training.pretraining.attributes import train_attributes as train_attributes
    from vqa_tf.training.pretraining.autoencoder import pretrain_ae as pretrain_ae
    from vqa_tf.training.teach import teach as teach
    from vqa_tf.training.train import train as train

_MODULES = {
    "UserError": "core.errors",
    "ask": "answering.ask",
    "check": "data_prep.check",
    "download": "data_prep.download",
    "evaluate": "evaluation.evaluate",
    "export": "exports.export",
    "fuse": "training.fuse",
    "load_model": "answering.loading",
    "make_pairs": "data_prep.pair",
    "make_vocabulary": "data_prep.vocab",
    "predict": "answering.predict",
    "pretrain_ae": "training.pretraining.autoencoder",
    "review": "cli.review.serving",
    "run_experiment": "cli.experiment",
    "serve": "cli.server.serving",
    "split": "data_prep.split",
    "store_features": "data_prep.features",
    "teach": "training.teach",
    "train": "training.train",
    "train_attributes": "training.pretraining.attributes",
    "trust": "features.inputs",
    "verify": "exports.verify",
}

if not TYPE_CHECKING:  # or a type checker would accept any name
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'vqa_tf' has no attribute {name!r}")
        return getattr(importlib.import_module(f"vqa_tf.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
