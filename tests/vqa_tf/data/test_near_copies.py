import dataclasses
import os
import shutil
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw

import vqa_tf
from tests import toy
from vqa_tf import UserError
from vqa_tf.answering.metadata import ModelMetadata
from vqa_tf.data import near_copies, signatures
from vqa_tf.data.example import Example
from vqa_tf.data.images import generated_picture
from vqa_tf.data.reading import read_questions
from vqa_tf.data.splitting import (
    TrainingHashes,
    original_hashes,
    photo_hashes,
    split_off_validation,
    without_training_rows,
)
from vqa_tf.settings.data import DataSettings
from vqa_tf.text.tokenizer import Vocabulary

PHOTOS = 12


def save_sideways(picture, path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    picture.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif)


WAYS = {
    "original.jpg": lambda picture, path: picture.save(path, quality=92),
    "poor.jpg": lambda picture, path: picture.save(path, quality=40),
    "same.png": lambda picture, path: picture.save(path, compress_level=1),
    "same.webp": lambda picture, path: picture.save(path, method=0),
    "half.jpg": lambda picture, path: picture.resize((160, 120)).save(path),
    "quarter.jpg": lambda picture, path: picture.resize((80, 60)).save(path),
    "sideways.jpg": save_sideways,
}


def scene(seed):
    return generated_picture(seed, 320).crop((0, 0, 320, 240))


def rows(images, question="What is it?"):
    return [Example(index, Path(image), question, ("thing",)) for index, image in enumerate(images)]


def save_all(pictures, folder, ways):
    """Returns paths of shape (pictures, ways)."""
    paths = np.array([[folder / f"{index}-{way}" for way in ways] for index in range(len(pictures))])
    for (index, way), path in np.ndenumerate(paths):
        WAYS[ways[way]](pictures[index], path)
    return paths


def assert_grouped_by_picture(paths):
    groups = original_hashes(rows(paths.flat)).reshape(paths.shape)
    assert (groups == groups[:, :1]).all() and len(set(groups[:, 0])) == len(paths)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return save_all([scene(seed) for seed in range(PHOTOS)], tmp_path_factory.mktemp("saved"), list(WAYS))


@pytest.fixture(scope="module")
def frames():
    """One background, with an object a twentieth as wide in different places and colours."""
    background, pictures = scene(99), []
    for left in (40, 48, 200):
        for colour in ("red", "lime", "blue", "white"):
            pictures.append(background.copy())
            ImageDraw.Draw(pictures[-1]).rectangle((left, 100, left + 15, 115), fill=colour)
    return pictures


@pytest.fixture
def decoded(monkeypatch, tmp_path):
    """The photos that are decoded, starting from an empty cache."""
    paths, decode = [], signatures.shrunk_photo
    monkeypatch.setenv("VQA_TF_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(signatures, "shrunk_photo", lambda path, *a, **k: paths.append(path) or decode(path, *a, **k))
    return paths


def write_data(images):
    return toy.write_csv(Path("data.csv"), [(image, "What is it?", "thing") for image in images])


def test_each_photos_copies_form_one_group_whichever_are_present(saved):
    assert_grouped_by_picture(saved)
    for seed in range(10):
        assert_grouped_by_picture(np.random.default_rng(seed).permuted(saved, axis=1)[:, :3])


@pytest.mark.parametrize("way", ["original.jpg", "same.png", "quarter.jpg"])
def test_frames_from_a_fixed_camera_stay_distinct(frames, way, tmp_path):
    examples = rows(save_all(frames, tmp_path, [way]).flat)
    assert np.array_equal(original_hashes(examples), photo_hashes(examples))
    assert TrainingHashes.of(examples[::2]).has_photos(examples).tolist() == [True, False] * 6


def test_the_copies_of_frames_join_their_own_frame(frames, tmp_path):
    assert_grouped_by_picture(save_all(frames, tmp_path, ["original.jpg", "half.jpg", "same.webp"]))


def test_toy_pictures_and_the_demos_shapes_stay_distinct(data):
    shapes = sorted(Path(str(files("easy_vqa")), "data/test/images").glob("*.png"))[:300]
    examples = rows([*shapes, *data.glob("*/*.png")])
    assert len(examples) == len(set(original_hashes(examples))) == 372
    assert not TrainingHashes.of(examples[::2]).has_photos(examples[1::2]).any()


def test_a_hundred_copies_in_each_of_two_sizes_form_one_group(saved, tmp_path):
    paths = [tmp_path / f"{index}.jpg" for index in range(200)]
    for index, path in enumerate(paths):
        path.write_bytes(saved[0, 4 + index % 2].read_bytes() + bytes(index))
    assert_grouped_by_picture(np.array([paths]))


def test_the_work_grows_in_step_when_all_photos_are_alike(monkeypatch):
    compared, distance = [], near_copies._distance
    monkeypatch.setattr(near_copies, "_distance", lambda a, b: compared.append(len(a)) or distance(a, b))
    monkeypatch.setattr(near_copies, "_thumbnails_match", lambda a, _: np.zeros(len(a), bool))
    work = []
    for count in (200, 1000):
        alike = np.zeros(count, signatures.SIGNATURE)
        alike["sketch"] = np.random.default_rng(0).integers(0, 3, alike["sketch"].shape)
        assert near_copies.find_originals(alike, []).tolist() == list(range(count))
        near_copies.find_matches(alike[::2], alike[1::2])
        work.append(sum(compared) - sum(work))
    assert work[1] < 7 * work[0]


@pytest.mark.parametrize("seed", range(4))
def test_split_and_validation_keep_copies_on_one_side(saved, seed):
    vqa_tf.split(write_data(saved.flat), "split", random=True, seed=seed)
    written = [
        read_questions(Path(f"split/{name}.jsonl"), DataSettings()).examples for name in ("train", "val", "test")
    ]
    for parts in (written, split_off_validation(rows(saved.flat), seed)):
        photos = [{example.image.name.split("-")[0] for example in part} for part in parts]
        assert all(photos) and sum(map(len, photos)) == PHOTOS


def test_without_copies_the_split_is_the_same_with_and_without_the_files(saved, tmp_path):
    images = [Path(shutil.copy(image, tmp_path)) for image in saved[:, 0]]
    vqa_tf.split(write_data(images), "split", random=True)
    with_files = {path: path.read_text() for path in Path("split").iterdir()}
    shutil.rmtree("split")
    for image in images:
        image.unlink()
    vqa_tf.split("data.csv", "split", random=True)
    assert {path: path.read_text() for path in Path("split").iterdir()} == with_files


def test_a_saved_model_knows_copies_of_its_photos_without_the_cache_or_the_originals(saved, tmp_path, monkeypatch):
    trained_on = TrainingHashes.of(rows(saved[:3, 0])) | TrainingHashes.of(rows(saved[2:6, 0]))
    ModelMetadata(Vocabulary([]), ["thing"], trained_on).save(tmp_path)
    monkeypatch.setenv("VQA_TF_CACHE", str(tmp_path / "elsewhere"))
    loaded, copies = ModelMetadata.load(tmp_path, {}).trained_on, saved[:, 1:].ravel()
    expected = [True] * 36 + [False] * 36
    assert loaded.signatures.nbytes == 6 * 45
    assert loaded.has_rows(rows(copies)).tolist() == loaded.has_photos(rows(copies, "Why?")).tolist() == expected
    assert not loaded.has_rows(rows(copies, "Why?")).any()
    assert without_training_rows(rows(copies), loaded, None) == rows(copies)[36:]


def test_a_copy_has_the_questions_of_every_training_copy(saved):
    trained_on = TrainingHashes.of(
        [*rows(saved[:1, 0], "Who?"), *rows(saved[:1, 4], "Why?"), *rows(saved[1:, 0], "How?")]
    )
    asked = [row for question in ("Who?", "Why?", "How?") for row in rows(saved[:1, 1], question)]
    assert trained_on.has_rows(asked).tolist() == [True, True, False]


def test_an_older_model_knows_exact_copies_and_decodes_nothing(saved, decoded, tmp_path):
    hashes = dataclasses.asdict(TrainingHashes.of(rows(saved[:1, 0])))
    ModelMetadata(Vocabulary([]), ["thing"], TrainingHashes()).save(tmp_path)
    np.savez(tmp_path / "trained_on.npz", **{name: hashes[name] for name in ("rows", "photos", "answers")})
    assert ModelMetadata.load(tmp_path, {}).trained_on.has_rows(rows(saved[0, :2])).tolist() == [True, False]
    assert decoded == [saved[0, 0]]
    np.savez(tmp_path / "trained_on.npz", **hashes | {"signatures": np.zeros(3)})
    with pytest.raises(UserError, match="does not hold photo signatures"):
        ModelMetadata.load(tmp_path, {})


def test_photos_without_readable_files_are_known_by_name_or_content(saved):
    Path("text.jpg").write_text("not a photo")
    os.mkfifo("pipe.jpg")
    examples = rows(["absent.jpg", "text.jpg", "pipe.jpg", saved[0, 0], "other.jpg", saved[0, 1]])
    trained_on = TrainingHashes.of(examples[:4])
    assert len(trained_on.signatures) == 1 and len(set(original_hashes(examples))) == 5
    assert trained_on.has_photos(examples).tolist() == [True, True, True, True, False, True]


def test_the_signature_that_models_store_does_not_change():
    Image.fromarray((np.arange(32 * 32 * 3).reshape(32, 32, 3) * 7 % 251).astype(np.uint8)).save("ramp.png")
    (signature,), _ = signatures.photo_signatures([Path("ramp.png")])
    assert signature.tobytes()[8:].hex() == "0633d75ccf234db24c9801393ccb20e55d9d956607dc5d405d3f8e00d2bf74962000006153"


def test_check_lists_copies_decodes_each_photo_once_and_then_none(saved, decoded):
    images = [*saved[0], *saved[1:, 0], Path(shutil.copy(saved[1, 0], Path.cwd()))]
    report = vqa_tf.check(write_data(images))
    assert report.problems == [] and report.copies == [list(saved[0]), [saved[1, 0], images[-1]]]
    assert "9 files are copies of 2 photos" in str(report) and "half.jpg, and 2 more\n" in str(report)
    assert len(decoded) == len(set(decoded)) == len(images) - 1
    assert vqa_tf.check("data.csv") == report
    vqa_tf.split("data.csv", "split", random=True)
    assert len(decoded) == len(images) - 1


def test_check_names_each_copy_of_a_bad_file_and_notices_a_changed_one(saved):
    for name in ("a.jpg", "b.jpg"):
        shutil.copy(saved[0, 0], name)
    assert vqa_tf.check(write_data(["a.jpg", "b.jpg"])).problems == []
    for name in ("a.jpg", "b.jpg"):
        Path(name).write_bytes(saved[0, 0].read_bytes()[:2000])
    report = vqa_tf.check("data.csv")
    assert report.copies == [] and len(report.problems) == 2
    assert "a.jpg is cut off" in report.problems[0] and "b.jpg is cut off" in report.problems[1]


def test_a_damaged_cache_is_named(saved, decoded):
    vqa_tf.check(write_data(saved[0]))
    Path("cache/signatures-v1.sqlite").write_bytes(b"damaged" * 100)
    with pytest.raises(UserError, match=r"signatures-v1\.sqlite .*; delete it"):
        vqa_tf.check("data.csv")


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_pages_that_differ_in_a_few_digits_stay_distinct(suffix):
    paths = [Path(f"{number}{suffix}") for number in range(12)]
    for number, path in enumerate(paths):
        page = scene(0).resize((640, 480))
        ImageDraw.Draw(page).text((300, 200), f"{number * 7919 % 1000:03}", "white", font_size=16)
        page.save(path)
    scene(1).save(other := Path(f"other{suffix}"))
    Image.open(other).save(again := Path(f"again{suffix}"), **({"compress_level": 1} if suffix == ".png" else {}))
    *groups, copy = original_hashes(rows([*paths, other, again]))
    assert len(set(groups)) == len(paths) + 1 and copy == groups[-1]
    assert not TrainingHashes.of(rows(paths[:6])).has_rows(rows(paths[6:])).any()
