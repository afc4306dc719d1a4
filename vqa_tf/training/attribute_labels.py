"""From captions and labels to a list of attributes, and which photos have which."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vqa_tf.examples.labels import Labelled
from vqa_tf.progress import progress, say
from vqa_tf.text.english import English, nltk_english
from vqa_tf.text.plurals import plural
from vqa_tf.text.tokenizer import tokenize

_CONTENT_TAGS = ("NN", "VB", "JJ")  # nouns, verbs and adjectives


def attribute_table(
    rows: Sequence[Labelled], count: int, novel_words: Sequence[str], english: English | None
) -> tuple[list[Path], list[str], np.ndarray]:
    """The photos, the `count` commonest attributes and then the novel ones, and a (photos, attributes) mask."""
    words_of: dict[Path, set[str]] = defaultdict(set)
    novel_forms = {f" {form} ": word for word in novel_words for form in (word, plural(word))}
    for row in progress("reading labels", rows, unit="row"):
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
        say(f"no photo is labelled with {len(novel_words) - len(found)} of the {len(novel_words)} novel words")
    attributes = list(dict.fromkeys([*(word for word, _ in photos_with.most_common(count)), *found]))
    column = {word: index for index, word in enumerate(attributes)}
    has = np.zeros((len(words_of), len(attributes)), bool)
    for photo, own in enumerate(words_of.values()):
        has[photo, [column[word] for word in own if word in column]] = True
    return list(words_of), attributes, has
