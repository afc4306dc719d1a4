"""The PyTorch originals' side of `ports.py`. It runs in an environment with timm and transformers."""

import json
import sys
from pathlib import Path

import numpy as np
import torch


@torch.inference_mode()
def main(repository: str, folder: Path) -> None:
    batches = torch.from_numpy(np.load(folder / "pixels.npy")).permute(0, 3, 1, 2).split(16)
    if "siglip" in repository:
        from transformers import AutoModel, AutoTokenizer

        model, tokenizer = AutoModel.from_pretrained(repository).eval(), AutoTokenizer.from_pretrained(repository)
        ids = tokenizer(json.loads((folder / "texts.json").read_text()), padding="max_length", return_tensors="pt")
        vectors = torch.cat([model.vision_model(batch / 127.5 - 1).pooler_output for batch in batches])
        np.savez(folder / "peer.npz", vectors=vectors, texts=model.text_model(ids.input_ids).pooler_output)
        return
    import timm

    model = timm.create_model(f"hf_hub:{repository}", pretrained=True).eval().to(memory_format=torch.channels_last)
    mean, deviation = (torch.tensor(model.pretrained_cfg[name]).view(3, 1, 1) for name in ("mean", "std"))
    grids = (model.forward_features((batch / 255 - mean) / deviation) for batch in batches)
    vectors = torch.cat([model.forward_head(grid, pre_logits=True) for grid in grids])
    classifier, classes = model.get_classifier(), timm.data.ImageNetInfo().label_names()
    np.savez(
        folder / "peer.npz",
        vectors=vectors,
        weight=classifier.weight.detach(),
        bias=classifier.bias.detach(),
        classes=classes,
    )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
