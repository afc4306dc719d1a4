"""Answer questions about photos. Each command of `vqa-tf` is a function here, imported on first use."""

import importlib
from typing import Any

_PUBLIC = {
    "UserError": "errors",
    "ask": "answering.ask",
    "check": "examples.checking",
    "download": "data_prep.download",
    "evaluate": "evaluation.evaluate",
    "export": "exports.export",
    "verify": "exports.verify",
    "serve": "cli.server.serving",
    "fuse": "training.fuse",
    "make_pairs": "data_prep.pair",
    "make_vocabulary": "data_prep.vocab",
    "pretrain_ae": "training.pretrain",
    "run_experiment": "cli.experiment",
    "split": "data_prep.split",
    "train_attributes": "training.train_attributes",
    "load_model": "answering.loading",
    "predict": "answering.predict",
    "store_features": "features.filling",
    "teach": "training.teach",
    "train": "training.train",
    "trust": "features.trust",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'vqa_tf' has no attribute {name!r}")
    return getattr(importlib.import_module(f"vqa_tf.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return __all__
