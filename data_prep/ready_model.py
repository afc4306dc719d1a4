"""A script that trains and packs the ready model: python -m vqa_tf.data_prep.ready_model TRAIN VAL vqa_tf/ready"""

import sys
from pathlib import Path

import numpy as np

import vqa_tf
from vqa_tf.answering.metadata import ModelMetadata
from vqa_tf.core.manifest import load_manifest, write_manifest
from vqa_tf.core.outputs import new_folder
from vqa_tf.core.weights import WEIGHTS, read_arrays, write_arrays


def pack(model: Path, out: Path) -> None:
    """Copy a model folder without its logs, and with its learnt matrices at half precision."""
    with new_folder(out) as scratch:
        manifest = load_manifest(model, "model")
        ModelMetadata.load(model, manifest).save(scratch)
        arrays = read_arrays(model / WEIGHTS)
        write_arrays(
            scratch / WEIGHTS,
            arrays | {name: arrays[name].astype(np.float16) for name in arrays if name.endswith("kernel")},
        )
        write_manifest(scratch, "model", {key: value for key, value in manifest.items() if key != "digest"})


if __name__ == "__main__":
    training, validation, folder = sys.argv[1:]
    pack(vqa_tf.train(training, val=validation, recipe="ready"), Path(folder))
