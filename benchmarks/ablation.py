"""Where the grounded model's gain comes from: python -m benchmarks.ablation FOLDER

FOLDER holds train.csv, val.csv and test.csv. Parts are switched off from here; the product has no such settings.
"""

import contextlib
import sys
import tempfile
from pathlib import Path
from unittest import mock

import vqa_tf
from vqa_tf.layers.feature_scaler import FeatureScaler
from vqa_tf.models.grounded import network as grounded
from vqa_tf.models.grounded.text_embeddings import TextEmbeddings


class WithoutPresence(TextEmbeddings):
    def call(self, ids):
        vectors, factors = super().call(ids)
        return vectors, 0 * factors


class WithoutCells(FeatureScaler):
    def call(self, features):
        return super().call(features) * (self.reads != "grid_0")


GROUNDED = {"arch": "grounded", "absence": 0, "phrases": False}  # generated rows need presence
ROWS = {
    "Architecture 1 on SigLIP": ({"arch": "1", "features": "siglip"}, contextlib.nullcontext()),
    "grounded, without presence": (GROUNDED, mock.patch.object(grounded, "TextEmbeddings", WithoutPresence)),
    "grounded, without the grid": (GROUNDED, mock.patch.object(grounded, "FeatureScaler", WithoutCells)),
    "grounded, --answers train": (GROUNDED | {"answers": "train"}, contextlib.nullcontext()),
}

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for name, (settings, change) in ROWS.items():
        with change, tempfile.TemporaryDirectory() as runs:
            model = vqa_tf.load_model(vqa_tf.train(folder / "train.csv", val=folder / "val.csv", runs=runs, **settings))
            scores = {
                part: vqa_tf.evaluate(folder / f"{part}.csv", model, rule="exact")["overall"]
                for part in ("test", "val")
            }
        print(name, scores, flush=True)
