import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import vqa_tf
from tests import toy
from tests.tiny_english import TinyEnglish
from vqa_tf.core.errors import UserError
from vqa_tf.features.attribute_head import attribute_probabilities, build_attribute_head
from vqa_tf.features.inputs import feature_source
from vqa_tf.settings.training import AttributeSettings
from vqa_tf.training.pretraining.attributes import _labelled_photos

SETTINGS = {"features": "thumbnail", "hidden_size": 16, "steps": 200, "learning_rate": 0.03}


def test_the_head_is_a_noisy_or_of_its_regions():
    head = build_attribute_head((2, 1, 3), 4, 5, vgg_head=False)
    single = build_attribute_head((1, 1, 3), 4, 5, vgg_head=False)
    random = np.random.default_rng(0)
    weights = [random.normal(size=weight.shape) for weight in head.get_weights()]
    for model in (head, single):
        model.set_weights(weights)
    grid = random.normal(size=(1, 2, 1, 3))
    first, second = (attribute_probabilities(single({"grid_0": grid[:, [row]]})) for row in (0, 1))
    np.testing.assert_allclose(
        attribute_probabilities(head({"grid_0": grid})), 1 - (1 - first) * (1 - second), atol=1e-6
    )


def test_the_papers_sizes_give_its_regions_and_its_bias():
    head = build_attribute_head((18, 18, 1), 2, 1, vgg_head=True)
    assert head.get_layer("attributes").output.shape[1:3] == (12, 12)
    assert head.get_layer("attributes").bias.numpy() == pytest.approx(-6.58, abs=0.01)


def test_labels_become_features_that_travel_with_a_model(data):
    rows = [(data / f"train/train{index}.png", f"{list(toy.COLOURS)[index % 3]}; band") for index in range(60)]
    folder = vqa_tf.train_attributes(toy.write_csv(Path("labels.csv"), rows, ("Image", "Labels")), **SETTINGS)
    source = feature_source(str(folder))
    vector = source.encode([data / "test/test1.png"])["vector"][0]
    assert {word for word, chance in zip(source.attributes, vector, strict=True) if chance > 0.5} == {"green", "band"}

    model = vqa_tf.train(data / "train.csv", **toy.SETTINGS | {"features": folder})
    assert vqa_tf.export(model, format="tflite", out="bundle").passed
    shutil.rmtree(folder)
    assert vqa_tf.ask(data / "test/test2.png", "What colour is the band?", model)[0].answer == "blue"


def test_captions_give_content_words_with_or_without_the_novel_ones_and_spare_excluded_photos(data):
    captions = ["The dog."] * 4 + ["The dog has kites.", "The pizza."]
    content = {
        "images": [{"id": index, "file_name": f"train{index}.png"} for index in range(6)],
        "annotations": [{"image_id": index, "caption": caption} for index, caption in enumerate(captions)],
    }
    Path("captions.json").write_text(json.dumps(content))
    Path("novel.txt").write_text("kite\npizza")
    toy.write_csv(Path("test.csv"), [("train5.png", "What?", "it")])
    settings = SETTINGS | {"steps": 1, "attributes": 1, "images": data / "train", "english": TinyEnglish()}
    for more, expected in (({}, ["dog"]), ({"novel_words": "novel.txt", "exclude": "test.csv"}, ["dog", "kite"])):
        assert feature_source(str(vqa_tf.train_attributes("captions.json", **settings, **more))).attributes == expected


def test_a_test_file_with_a_bad_row_cannot_be_excluded_in_part(data):
    labels = toy.write_csv(Path("labels.csv"), [(data / "test/test0.png", "red")], ("Photo", "Labels"))
    Path("test.csv").write_text("Photo,question\n1.jpg,Why?\n2.jpg,Red, or not?")
    with pytest.raises(UserError, match=r"test\.csv row 3"):
        vqa_tf.train_attributes(labels, **SETTINGS, column="image=Photo", exclude="test.csv")


def test_the_answers_of_an_excluded_file_do_not_matter(data):
    photos = [data / f"test/test{index}.png" for index in range(2)]
    labels = toy.write_csv(Path("labels.csv"), [(photo, "red") for photo in photos], ("image", "labels"))
    toy.write_csv(Path("test.csv"), [(photos[0], "Who?", 1, "cat|dog")], ("image", "question", "answer", "choices"))
    kept = _labelled_photos([labels], AttributeSettings.of({"exclude": "test.csv"}))
    assert [row.image for row in kept] == photos[1:]
