"""From 640 x 480 JPEG files to stored features. The peer is the same network, compiled, with channels last."""

import copy
import itertools
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import timm
import torch
import torchvision
from PIL import Image
from torch.ao.quantization import get_default_qconfig_mapping, quantize_dynamic, quantize_fx

from benchmarks.inputs import Inputs, write_photos
from benchmarks.race import Contestant, race
from vqa_tf.features.inputs import feature_source

PEERS = {
    "vgg16": None,  # torchvision's, whose dense layers are quicker than timm's
    "inception": "inception_v3",
    "mobilenet": "mobilenetv3_large_100",
    "siglip": "vit_base_patch16_siglip_224",
}
PHOTOS, BATCH = 64, 8


def _vgg16() -> torch.nn.Module:
    model = torchvision.models.vgg16()
    model.classifier = model.classifier[:5]
    return model


def features(name: str, inputs: Inputs) -> float:
    source, photos = feature_source(name), write_photos(inputs.scratch / f"{name}-photos", PHOTOS)
    originals, rounds = [photo.read_bytes() for photo in photos], itertools.count()

    def ours() -> int:
        ending = str(next(rounds)).encode()  # or the store would know them
        for photo, original in zip(photos, originals, strict=True):
            photo.write_bytes(original + ending)
        return len(source.stored(photos)["vector"])

    def load(files: list[Path]) -> torch.Tensor:
        pixels = torch.from_numpy(np.stack([source.preprocessing(Image.open(file)) for file in files]))
        return pixels.permute(0, 3, 1, 2).float().sub_(115).div_(58)

    def peer(model: Callable[[torch.Tensor], torch.Tensor]) -> Contestant:
        @torch.inference_mode()
        def work() -> int:
            with ThreadPoolExecutor(1) as loader:
                batches = loader.map(load, [photos[start : start + BATCH] for start in range(0, PHOTOS // 2, BATCH)])
                vectors = torch.cat([model(batch) for batch in batches])
            np.save(inputs.scratch / "peer.npy", vectors.numpy())
            return len(vectors)

        return work

    example = load(photos[:BATCH])
    model = (
        (timm.create_model(PEERS[name], num_classes=0) if PEERS[name] else _vgg16())
        .eval()
        .to(memory_format=torch.channels_last)
    )
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        compiled = torch.compile(copy.deepcopy(model), options={"freezing": True})  # at its first, untimed call
        contestants = {"vqa-tf": ours, "PyTorch, float": peer(compiled), "PyTorch, float, not compiled": peer(model)}
        if name == "siglip":
            contestants["PyTorch, dynamic int8"] = peer(quantize_dynamic(model, {torch.nn.Linear}))
        elif name != "mobilenet":  # which we run in float too
            observed = quantize_fx.prepare_fx(copy.deepcopy(model), get_default_qconfig_mapping("x86"), (example,))
            observed(example)
            contestants["PyTorch, static int8"] = peer(quantize_fx.convert_fx(observed))
        return race("photos", contestants, seconds=1)
