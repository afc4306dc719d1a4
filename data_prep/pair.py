"""The `pair` command, which makes weak pairs: a labelled photo with any sentence that names its class."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Unpack

from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.outputs import check_writable, write_text
from vqa_tf.data.photo_search import PHOTO_SUFFIXES
from vqa_tf.data.writing import json_lines, relative_to
from vqa_tf.settings.data import PairSettings
from vqa_tf.settings.options import PairOptions
from vqa_tf.text.english import English, nltk_english, plural
from vqa_tf.text.tokenizer import tokenize
from vqa_tf.text.word_lists import read_words


def make_pairs(
    classes: str | Path, out: str | Path, *, english: English | None = None, **options: Unpack[PairOptions]
) -> int:
    """Sample photos and sentences for each class, and write every pair of them as JSON Lines.

    Args:
        classes: A folder with a folder of photos for each class, named by a word or an ImageNet id.
        out: The file to write.
        english: The source of the names of ImageNet ids. By default, NLTK's WordNet.
        **options: The command's options, such as `corpus`, `photos` and `sentences`.

    Returns:
        The number of pairs.

    Example:
        >>> count = vqa_tf.make_pairs("classes", "pairs.jsonl", corpus="corpus.txt")
    """
    settings, out = PairSettings.of(options), Path(out)
    check_writable(out)
    photos = _photos_by_name(Path(classes), english)
    if settings.vocab:
        vocabulary = set(read_words(settings.vocab))
        photos = {name: files for name, files in photos.items() if vocabulary.issuperset(name.split())}
    from vqa_tf.text.corpus import Corpus  # brings in TensorFlow

    rng = random.Random(settings.seed)
    sentences = _sample_sentences(Corpus(settings.corpus), photos, settings.sentences, rng)
    if not sentences:
        raise UserError(f"No class of {classes} is both in the vocabulary and named in the corpus.")
    relative = relative_to(out.parent)
    pairs = [
        {"image": relative(photo), "sentence": sentence, "word": name}
        for name in sorted(sentences)
        for photo in rng.sample(photos[name], min(settings.photos, len(photos[name])))
        for sentence in sentences[name]
    ]
    write_text(out, json_lines(pairs))
    log(f"{len(pairs):,} pairs for {len(sentences):,} words")
    return len(pairs)


def _photos_by_name(classes: Path, english: English | None) -> dict[str, list[Path]]:
    if not classes.is_dir():
        raise UserError(f"{classes} is not a folder; --classes takes a folder with one for each class.")
    photos: dict[str, list[Path]] = defaultdict(list)
    for folder in sorted(classes.iterdir()):
        files = [file for file in sorted(folder.rglob("[!.]*")) if file.suffix.lower() in PHOTO_SUFFIXES]
        if files:
            is_id = re.fullmatch(r"n\d{8}", folder.name)
            names = (english or nltk_english()).class_names(folder.name) if is_id else [folder.name]
            for name in filter(None, dict.fromkeys(" ".join(tokenize(name)) for name in names)):
                photos[name] += files
    if not photos:
        raise UserError(f"{classes} holds no folders of photos; make one for each class.")
    return photos


def _sample_sentences(
    corpus: Iterable[list[str]], names: Collection[str], count: int, rng: random.Random
) -> dict[str, list[str]]:
    """Sample up to `count` sentences that mention each name, in one pass by reservoir sampling."""
    forms = defaultdict(list)
    for name in names:
        for form in dict.fromkeys((name, plural(name))):
            forms[form.split()[0]].append((form.split(), name))
    seen: Counter[str] = Counter()
    samples: dict[str, list[str]] = defaultdict(list)
    for words in corpus:
        starts = ((start, entry) for start, word in enumerate(words) for entry in forms.get(word, ()))
        for name in dict.fromkeys(name for start, (form, name) in starts if words[start : start + len(form)] == form):
            seen[name] += 1
            if len(samples[name]) < count:
                samples[name].append(" ".join(words))
            elif (slot := rng.randrange(seen[name])) < count:
                samples[name][slot] = " ".join(words)
    return samples
