"""The `train-attributes` command, which learns from labelled photos to predict words for use as `--features`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from vqa_tf.core.arrays import chunked
from vqa_tf.core.console import log, progress_bar
from vqa_tf.core.errors import UserError
from vqa_tf.core.graphs import as_inputs, graph_function
from vqa_tf.core.hashing import bytes_digest, digest, photo_key
from vqa_tf.core.manifest import write_manifest
from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.core.weights import WEIGHTS, weights_of, write_arrays
from vqa_tf.data.captions import LabelledPhoto, read_labels
from vqa_tf.data.checking import distinct_images, photo_problems, valid_examples
from vqa_tf.data.reading import read_questions
from vqa_tf.data.splitting import validation_size
from vqa_tf.features.attribute_head import build_attribute_head, load_vgg_layers
from vqa_tf.features.inputs import PhotoInputs, feature_sources
from vqa_tf.features.store import StoredRows
from vqa_tf.settings.data import DataSettings
from vqa_tf.settings.options import AttributeOptions
from vqa_tf.settings.toml_files import recipe_values
from vqa_tf.settings.training import AttributeSettings
from vqa_tf.text.english import English, nltk_english, plural
from vqa_tf.text.tokenizer import tokenize
from vqa_tf.text.word_lists import read_phrases
from vqa_tf.training.batches import Shard, ShuffledBatches
from vqa_tf.training.loop import Task, epochs_for, fit, set_initial_weights
from vqa_tf.training.runs import Run, join_workers

_DEFAULT_EPOCHS, _DEFAULT_BATCH_SIZE = 6, 32
_CONTENT_TAGS = ("NN", "VB", "JJ")  # nouns, verbs and adjectives


def train_attributes(
    captions: str | Path | Sequence[str | Path], *, english: English | None = None, **options: Unpack[AttributeOptions]
) -> Path:
    """Train the noisy-OR attribute predictor.

    Args:
        captions: One or more files of photos with captions or labels.
        english: The tagger that picks nouns, verbs and adjectives from captions. By default, NLTK's.
        **options: The command's options, such as `features`, `attributes` and `exclude`.

    Returns:
        The predictor's folder, which `train` takes as `features`.

    Example:
        >>> folder = vqa_tf.train_attributes("captions_train2014.json", features="mobilenet")
        >>> model = vqa_tf.train("train.csv", features=folder)
    """
    workers = join_workers()
    explicit: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    settings = AttributeSettings.of(recipe_values(explicit.get("recipe"), "train-attributes") | explicit)
    inputs = PhotoInputs.of(feature_sources(settings.features), ["grid"])
    if len(inputs.sources) != 1 or (settings.vgg_head and not inputs.sources[0].name.startswith("vgg16")):
        raise UserError("Attributes are learnt on one backbone, and with --vgg-head on vgg16; correct --features.")
    rows = _labelled_photos([captions] if isinstance(captions, str | Path) else captions, settings)
    novel_words = read_phrases(settings.novel_words) if settings.novel_words else []
    images, attributes, labels = attribute_table(rows, settings.attributes, novel_words, english)
    if len(images) < 2 or not attributes:
        raise UserError("Fewer than two labelled photos are left to learn attributes from; add more.")
    if problems := photo_problems(inputs.sources[0].unstored(images, ["vector"])):
        raise UserError("\n".join(problems.values()))

    data = bytes_digest(b"".join(map(photo_key, images)) + np.packbits(labels).tobytes())
    run = Run(settings, "attributes", digest([settings.without_paths(), attributes, data]), workers)
    if run.is_finished():
        return run.folder
    with run.claimed():
        keras.utils.set_random_seed(settings.seed)
        head_settings = {"hidden_size": settings.hidden_size, "vgg_head": settings.vgg_head}
        head = build_attribute_head(inputs.shapes["grid_0"], len(attributes), settings.hidden_size, settings.vgg_head)
        features = inputs.stored(images)
        set_initial_weights(head, settings, features)
        if settings.vgg_head:
            load_vgg_layers(head)
        best = fit(_task(head, features["grid_0"], labels, settings), settings, run)

        def save(folder: Path) -> None:
            write_arrays(folder / WEIGHTS, weights_of(head))
            content = {"settings": head_settings, "features": inputs.to_manifest(folder), "attributes": attributes}
            write_manifest(folder, "attributes", content | {"training": settings.without_paths() | {"best": best}})

        run.write(save)
    log(f"{len(attributes):,} attributes; the likeliest is right for {best['top_precision']:.1f}% of held-out photos")
    return run.folder


def _labelled_photos(paths: Sequence[str | Path], settings: AttributeSettings) -> list[LabelledPhoto]:
    """Read the labels, leaving out the photos of the `--exclude` files."""
    rows = [row for path in paths for row in read_labels(Path(path), settings)]
    renamed = tuple(entry for entry in settings.column if entry.strip().lower().startswith("image"))
    photos_only = DataSettings(images=settings.images, column=(*renamed, "choices=none"))
    files = [read_questions(path, photos_only, ignore_answers=True) for path in settings.exclude]
    if images := distinct_images(example for examples in valid_examples(files) for example in examples):
        # COCO's names are unique, and its photos are often saved again at another size.
        excluded = {*map(photo_key, images), *(image.name for image in images if image.name.startswith("COCO_"))}
        kept = [row for row in rows if excluded.isdisjoint((row.image.name, photo_key(row.image)))]
        log(f"excluding {len({row.image for row in rows}) - len({row.image for row in kept}):,} photos")
        return kept
    return rows


def _task(head: keras.Model, grids: StoredRows, labels: np.ndarray, settings: AttributeSettings) -> Task:
    order = np.random.default_rng(settings.seed).permutation(len(labels))
    held_out, training = np.split(order, [max(1, int(validation_size(len(labels))))])

    def batch_of(rows: np.ndarray) -> dict[str, np.ndarray]:
        return {"grid_0": grids[rows], "labels": labels[rows]}

    def losses(batch: dict[str, tf.Tensor], training: bool) -> tuple[tf.Tensor, tf.Tensor]:
        """Return each photo's binary cross-entropy, and whether its likeliest attribute is right."""
        log_absent = head(as_inputs(head, batch), training=training)
        log_present = tf.math.log(1e-9 - tf.math.expm1(log_absent))
        is_right = tf.gather(batch["labels"], tf.argmin(log_absent, axis=1), batch_dims=1)
        return -tf.reduce_sum(tf.where(batch["labels"], log_present, log_absent), axis=1), is_right

    validation_losses = graph_function(lambda batch: losses(batch, training=False))

    def validate() -> dict[str, float]:
        results = [validation_losses(batch_of(rows)) for rows in chunked(held_out, 16)]
        loss, is_right = (np.concatenate(parts) for parts in zip(*results, strict=True))
        return {"val_loss": float(loss.mean()), "top_precision": 100 * float(is_right.mean())}

    def shard_of(positions: np.ndarray, shard: Shard) -> dict[str, np.ndarray]:
        return batch_of(training[shard.of(positions)]) | {"positions": positions}

    def loss(batch: dict[str, tf.Tensor], shard: Shard) -> tf.Tensor:
        return shard.part_of_mean(tf.reduce_mean(losses(batch, training=True)[0]), tf.ones_like(batch["positions"]))

    batches = ShuffledBatches(training, settings.batch_size or _DEFAULT_BATCH_SIZE, settings.seed, shard_of)
    epochs = epochs_for(batches.steps_per_epoch, _DEFAULT_EPOCHS)
    return Task(head, loss, batches, batches.steps_per_epoch, epochs, validate, lower_is_better=True)


def attribute_table(
    rows: Sequence[LabelledPhoto], count: int, novel_words: Sequence[str], english: English | None
) -> tuple[list[Path], list[str], np.ndarray]:
    """Return the photos, the attributes (the `count` commonest, then novel ones) and a (photos, attributes) mask."""
    words_of: dict[Path, set[str]] = defaultdict(set)
    novel_forms = {f" {form} ": word for word in novel_words for form in (word, plural(word))}
    for row in progress_bar("reading labels", rows, unit="row"):
        words = tokenize(row.text)
        text = " ".join(words)
        if row.is_caption:
            tags = (english or nltk_english()).tags(words)
            words_of[row.image].update(
                word for word, tag in zip(words, tags, strict=True) if tag.startswith(_CONTENT_TAGS)
            )
        elif words:
            words_of[row.image].add(text)
        spaced = f" {text} "
        words_of[row.image].update(word for form, word in novel_forms.items() if form in spaced)

    photos_with = Counter(word for words in words_of.values() for word in sorted(words))
    found = [word for word in novel_words if word in photos_with]
    if len(found) < len(novel_words):
        log(f"no photo is labelled with {len(novel_words) - len(found)} of the {len(novel_words)} novel words")
    attributes = list(dict.fromkeys([*(word for word, _ in photos_with.most_common(count)), *found]))
    column = {word: index for index, word in enumerate(attributes)}
    labels = np.zeros((len(words_of), len(attributes)), bool)
    for photo, photo_words in enumerate(words_of.values()):
        labels[photo, [column[word] for word in photo_words if word in column]] = True
    return list(words_of), attributes, labels
