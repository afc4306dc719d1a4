"""The PyTorch originals' side of `ports.py`."""

import numpy as np
import timm
import torch
from transformers import AutoModel, AutoTokenizer


@torch.inference_mode()
def original_outputs(repository: str, pixels: np.ndarray, texts: list[str]) -> dict[str, np.ndarray]:
    """The photos' `vectors`, and either those of the `texts` or the classifier."""
    batches = torch.from_numpy(pixels).permute(0, 3, 1, 2).split(16)
    if "siglip" in repository:
        model, tokenizer = AutoModel.from_pretrained(repository).eval(), AutoTokenizer.from_pretrained(repository)
        ids = tokenizer(texts, padding="max_length", return_tensors="pt").input_ids
        vectors = torch.cat([model.vision_model(batch / 127.5 - 1).pooler_output for batch in batches])
        return {"vectors": vectors.numpy(), "texts": model.text_model(ids).pooler_output.numpy()}

    model = timm.create_model(f"hf_hub:{repository}", pretrained=True).eval().to(memory_format=torch.channels_last)
    mean, deviation = (torch.tensor(model.pretrained_cfg[name]).view(3, 1, 1) for name in ("mean", "std"))
    grids = (model.forward_features((batch / 255 - mean) / deviation) for batch in batches)
    vectors = torch.cat([model.forward_head(grid, pre_logits=True) for grid in grids])
    classifier = {name: weight.numpy() for name, weight in model.get_classifier().state_dict().items()}
    return classifier | {"vectors": vectors.numpy(), "classes": np.array(timm.data.ImageNetInfo().label_names())}
