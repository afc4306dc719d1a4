"""The `split` command, which writes training, validation and test files with some nouns or photos held out."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Unpack

import numpy as np
from scipy.cluster.vq import kmeans2

from vqa_tf.core.arrays import factorize
from vqa_tf.core.console import log, markdown_table, progress_bar
from vqa_tf.core.errors import UserError
from vqa_tf.core.outputs import check_writable, write_files
from vqa_tf.data.checking import valid_examples
from vqa_tf.data.example import Example, question_type
from vqa_tf.data.reading import read_questions
from vqa_tf.data.splitting import Split, hold_out, linked_units, original_hashes, validation_size
from vqa_tf.data.writing import examples_as_json_lines
from vqa_tf.settings.data import SplitSettings
from vqa_tf.settings.options import SplitOptions
from vqa_tf.text.english import English, Mentions, NounFinder, known_nouns, nltk_english, plural
from vqa_tf.text.tokenizer import tokenize
from vqa_tf.text.word_lists import read_phrases

NOVEL_WORDS = "novel_words.txt"
_KMEANS_RESTARTS = 40

Parts = Mapping[str, Sequence[Example]]  # the rows of "train", "val" and "test"


def split(
    data: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    english: English | None = None,
    **options: Unpack[SplitOptions],
) -> str:
    """Split questions so that some nouns, or with `random` some photos, occur only in the test file.

    Args:
        data: One or more files of questions and answers, or folders with a subfolder for each answer. They are pooled.
        out: The folder for train.jsonl, val.jsonl, test.jsonl and, unless `random`, novel_words.txt.
        english: The tagger that finds nouns. By default, NLTK's.
        **options: The command's options, such as `novel_words`, `random` and `share`.

    Returns:
        Markdown tables that count the questions, objects and photos of each part.

    Example:
        >>> tables = vqa_tf.split("questions.csv", "split", random=True)
    """
    settings, out = SplitSettings.of(options), Path(out)
    if settings.random and settings.novel_words:
        raise UserError("Give --novel-words or --random, not both.")
    check_writable(out / "train.jsonl")
    examples = _read_all([data] if isinstance(data, str | Path) else data, settings)
    originals = dict(zip((example.image for example in examples), original_hashes(examples).tolist(), strict=True))
    files, novel_words = {}, []
    if settings.random:
        rest, test = _split_by_photo(examples, originals, settings.share * len(examples), settings.seed)
        english = english or _english_if_installed()
        nouns = english and NounFinder(english)
    else:
        english = english or nltk_english()
        nouns = NounFinder(english)
        if settings.novel_words:
            novel_words = read_phrases(settings.novel_words)
        else:
            found = [nouns(example.question) for example in progress_bar("tagging", examples, unit="question")]
            novel_words = choose_novel_nouns(examples, found, english, settings)
        rest, test = _split_by_noun(examples, Mentions(novel_words, english))
        assert_no_leak(rest, novel_words)
        files[out / NOVEL_WORDS] = "\n".join(novel_words) + "\n"
    train, val = _split_by_photo(rest, originals, validation_size(len(rest)), settings.seed)
    parts = {"train": train, "val": val, "test": test}
    write_files(files | {out / f"{name}.jsonl": examples_as_json_lines(rows, out) for name, rows in parts.items()})
    tables = noun_tables(parts, nouns, Mentions(novel_words, english), english) if english and nouns else []
    return "\n\n".join([*tables, photo_table(parts)])


def _english_if_installed() -> English | None:
    try:
        return nltk_english()
    except UserError:
        log("objects are not counted: that needs `vqa-tf download nltk`")
        return None


def _read_all(paths: Sequence[str | Path], settings: SplitSettings) -> list[Example]:
    files = [read_questions(Path(path), settings, need_answers=True, group=settings.group) for path in paths]
    examples = [example for part in valid_examples(files) for example in part]
    if len({example.id for example in examples}) < len(examples):
        return [example._replace(id=index) for index, example in enumerate(examples)]
    return examples


def _split_by_photo(examples: list[Example], originals: Mapping[Path, int], rows: float, seed: int) -> Split:
    """Hold out about `rows` rows by photo. Copies of a photo count as one, since they share a hash in `originals`.

    If there are no copies, the split is the same whether or not the photos' files are present.
    """
    photo = factorize(originals[example.image] for example in examples)[1]
    return hold_out(examples, linked_units(examples, photo), rows, seed)


def _split_by_noun(examples: list[Example], novel: Mentions) -> tuple[list[Example], list[Example]]:
    """Return the rows that mention no novel word in a question or answer, and those that do."""
    texts = {text for example in examples for text in (example.question, *example.answers)}
    with_novel = set(filter(novel, texts))
    rest: list[Example] = []
    test: list[Example] = []
    for example in examples:
        (rest if with_novel.isdisjoint((example.question, *example.answers)) else test).append(example)
    if not rest or not test:
        raise UserError(f"{'Every' if test else 'No'} row mentions a novel word; choose other --novel-words.")
    return rest, test


def assert_no_leak(examples: Sequence[Example], novel_words: Sequence[str]) -> None:
    """Check independently, by a plain text search, that no row has a novel word or its plural."""
    texts = {text for example in examples for text in (example.question, *example.answers)}
    words = f" {' / '.join(' '.join(tokenize(text)) for text in texts)} "
    forms = {form for word in novel_words for form in (word, plural(word), f"{word}s")}
    leaks = forms.intersection(words.split()) | {form for form in forms if " " in form and f" {form} " in words}
    if leaks:
        raise AssertionError(f"novel words leaked into training: {sorted(leaks)}")


def choose_novel_nouns(
    examples: Sequence[Example], nouns: Sequence[frozenset[str]], english: English, settings: SplitSettings
) -> list[str]:
    """Cluster nouns by the question types that they occur in, and hold out a share of each cluster.

    `nouns` holds each example's nouns.
    """
    histograms: dict[str, Counter[str]] = defaultdict(Counter)
    for example, found in zip(examples, nouns, strict=True):
        kind = question_type(example)
        for noun in found:
            histograms[noun][kind] += 1
    uses = Counter(word for example in examples for word in set(tokenize(example.question)))
    candidates = [
        noun
        for noun, histogram in sorted(histograms.items())
        # The tagger now and then takes any word for a noun: "can", "wearing".
        if histogram.total() >= max(settings.min_count, (uses[noun] + uses[plural(noun)]) / 2)
        and english.names_object(noun)
    ]
    if len(candidates) < 2:
        raise UserError(
            f"Fewer than two objects are named in {settings.min_count} questions; "
            "lower --min-count, or give --novel-words or --random."
        )
    kinds = sorted({kind for noun in candidates for kind in histograms[noun]})
    profiles = np.array([[histograms[noun][kind] for kind in kinds] for noun in candidates], float)
    rng = np.random.default_rng(settings.seed)
    cluster = _clusters(profiles / np.linalg.norm(profiles, axis=1, keepdims=True), settings.clusters, rng)

    # Every fifth noun in order of cluster, so that small clusters' fractions add up instead of vanishing.
    order = np.lexsort((rng.random(len(cluster)), cluster))
    count = int(np.clip(round(settings.share * len(order)), 1, len(order) - 1))
    return sorted(candidates[order[int((index + 0.5) * len(order) / count)]] for index in range(count))


def _clusters(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    count = min(count, len(np.unique(points.round(9), axis=0)))
    with warnings.catch_warnings(action="ignore"):  # a restart with an empty cluster just scores worse
        tries = [kmeans2(points, count, iter=30, minit="++", seed=rng) for _ in range(_KMEANS_RESTARTS)]
    return min(tries, key=lambda tried: np.square(points - tried[0][tried[1]]).sum())[1]


def noun_tables(parts: Parts, nouns: NounFinder, novel: Mentions, english: English) -> list[str]:
    """Return the thesis's Tables 4.2 and 4.3 for this split, which count questions and objects."""
    train, test = (
        set(filter(english.names_object, {noun for example in parts[name] for noun in nouns(example.question)}))
        for name in ("train", "test")
    )
    sizes = [*map(len, parts.values()), len(train), len(test), len(train & test)]
    header = [*(f"{name} questions" for name in parts), "train objects", "test objects", "objects in both"]
    tables = ["Questions and objects (Table 4.2)\n\n" + markdown_table(header, [sizes])]
    questions = [example.question for example in parts["test"] if novel(example.question)]
    if counts := Counter(len(known_nouns(question, nouns, novel, english)) for question in questions):
        known = range(max(counts) + 1)
        table = markdown_table(["known objects", *known], [["questions", *(counts[number] for number in known)]])
        tables.append(f"Test questions that name a novel object, by their known ones (Table 4.3)\n\n{table}")
    return tables


def photo_table(parts: Parts) -> str:
    """Return the thesis's Table A.2 for this split, which counts the photos that train and test share."""
    train, test = (Counter(example.image for example in parts[name]) for name in ("train", "test"))
    groups = {
        "both": train.keys() & test.keys(),
        "train only": train.keys() - test.keys(),
        "test only": test.keys() - train.keys(),
    }
    rows = [
        [name, len(photos), sum(train[photo] for photo in photos), sum(test[photo] for photo in photos)]
        for name, photos in groups.items()
    ]
    return "Photos (Table A.2)\n\n" + markdown_table(["in", "photos", "train questions", "test questions"], rows)
