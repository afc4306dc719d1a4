"""Each ported backbone against its PyTorch original, on ImageNet photos in folders named by class id.

python -m benchmarks.ports PHOTOS
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.ports_peer import original_outputs
from vqa_tf.backbones import catalogue
from vqa_tf.backbones.catalogue import built_in_backbone
from vqa_tf.data.images import open_photo
from vqa_tf.features.backbone import BackboneFeatures

TEXTS = ["A photo of a zebra.", "a photo of fire hydrant.", "a photo of 2.", "Café au lait, on a T-shirt!", "yes"]
FLOAT_PHOTOS, SIGLIP_PHOTOS = 32, 200


def cosines(ours: np.ndarray, theirs: np.ndarray) -> str:
    values = (ours * theirs).sum(axis=1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)
    return f"{values.mean():.6f} (least {values.min():.6f})"


def compare(name: str, photos: list[Path]) -> None:
    backbone = built_in_backbone(name)
    pixels = np.stack([backbone.preprocessing(open_photo(photo)) for photo in photos])
    peer = original_outputs(getattr(catalogue, name.upper()).repository, pixels, TEXTS)
    stored = BackboneFeatures(backbone).stored(photos)["vector"][:]
    exact = backbone.build()(pixels[:FLOAT_PHOTOS])["vector"].numpy()
    print(f"{name}: cosine as float {cosines(exact, peer['vectors'][:FLOAT_PHOTOS])}")
    print(f"{name}: cosine as stored ({backbone.runtime}) {cosines(stored, peer['vectors'])}, {len(photos)} photos")
    if backbone.encode_texts:
        print(f"{name}: cosine of texts {cosines(backbone.encode_texts(TEXTS), peer['texts'])}")
        return
    labels = np.array([photo.parent.name for photo in photos])
    known = np.isin(labels, peer["classes"])
    for side, vectors in (("ours", stored), ("PyTorch", peer["vectors"])):
        guesses = peer["classes"][(vectors @ peer["weight"].T + peer["bias"]).argmax(axis=1)]
        print(
            f"{name}: top-1 {side} {100 * np.mean((guesses == labels)[known]):.2f} on {known.sum()} photos", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--backbones", nargs="+", default=["mobilenet", "inception", "vgg16", "siglip"])
    arguments = parser.parse_args()
    photos = sorted(arguments.photos.glob("*/*"))
    for name in arguments.backbones:
        compare(name, photos[:: max(1, len(photos) // SIGLIP_PHOTOS)] if name == "siglip" else photos)


if __name__ == "__main__":
    main()
