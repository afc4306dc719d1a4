import json
import random

import pytest

from tests import toy


@pytest.fixture(scope="session")
def jobs(data, tmp_path_factory):
    """A short job for each command that trains, as `processes.run` takes it. pairs.jsonl lies beside the corpus."""
    folder, chance = tmp_path_factory.mktemp("jobs"), random.Random(0)
    sentences = [" ".join(f"w{chance.randrange(60)}" for _ in range(chance.randint(1, 6))) for _ in range(100)]
    (folder / "corpus.txt").write_text("\n".join(sentences))
    photos = [str(data / f"train/train{index}.png") for index in range(60)]
    pairs = [{"image": photo, "sentence": sentence} for photo, sentence in zip(photos, sentences, strict=False)]
    (folder / "pairs.jsonl").write_text("\n".join(map(json.dumps, pairs)))
    labels = [(photo, list(toy.COLOURS)[index % 3]) for index, photo in enumerate(photos)]
    toy.write_csv(folder / "labels.csv", labels, ("Image", "Labels"))
    words = toy.SIZES | {"corpus": folder / "corpus.txt", "max_words": 6, "sampled_words": 4}
    extra_settings = {
        "train": toy.SETTINGS | {"data": data / "train.csv", "word_dropout": 0.2, "batch_size": 25},
        "pretrain_ae": words | {"batch_size": 15},
        "train_attributes": {"captions": folder / "labels.csv", "features": "thumbnail", "hidden_size": 16},
    }
    return {name: own | {"command": name, "steps": 16, "out": name} for name, own in extra_settings.items()}
