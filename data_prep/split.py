"""`split`: training, validation and test files, with some nouns (or photos) kept for the test alone."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vqa_tf.answering.trained_on import photo_hashes
from vqa_tf.data_prep.novel_nouns import choose_novel_nouns
from vqa_tf.data_prep.split_tables import noun_tables, photo_table
from vqa_tf.errors import UserError
from vqa_tf.examples.checking import good_examples
from vqa_tf.examples.example import Example
from vqa_tf.examples.reading import read_questions
from vqa_tf.examples.writing import examples_as_json_lines
from vqa_tf.files import require_writable, write_files
from vqa_tf.numbering import number_distinct
from vqa_tf.progress import progress, say
from vqa_tf.settings.preparing import SplitSettings
from vqa_tf.text.english import English, nltk_english
from vqa_tf.text.nouns import Mentions, NounFinder
from vqa_tf.text.plurals import plural
from vqa_tf.text.tokenizer import tokenize
from vqa_tf.text.word_lists import read_phrases
from vqa_tf.training.validation_split import hold_out, linked_units, validation_size

NOVEL_WORDS = "novel_words.txt"


def split(
    data: str | Path | Sequence[str | Path], out: str | Path, *, english: English | None = None, **settings: Any
) -> str:
    """Write the split of the pooled files into `out`, and return its tables. `settings` are `SplitSettings`."""
    chosen, out = SplitSettings.of(settings), Path(out)
    if chosen.random and chosen.novel_words:
        raise UserError("Give --novel-words or --random, not both.")
    require_writable(out / "train.jsonl")
    examples = _pooled([data] if isinstance(data, str | Path) else data, chosen)
    files, novel_words = {}, []
    if chosen.random:
        rest, test = _by_photo(examples, chosen.share * len(examples), chosen.seed)
        english = english or _english_if_installed()
        nouns = english and NounFinder(english)
    else:
        english = english or nltk_english()
        nouns = NounFinder(english)
        if chosen.novel_words:
            novel_words = read_phrases(chosen.novel_words)
        else:
            found = [nouns(example.question) for example in progress("tagging", examples, unit="question")]
            novel_words = choose_novel_nouns(examples, found, english, chosen)
        rest, test = _by_noun(examples, Mentions(novel_words, english))
        assert_no_leak(rest, novel_words)
        files[out / NOVEL_WORDS] = "\n".join(novel_words) + "\n"
    train, val = _by_photo(rest, validation_size(len(rest)), chosen.seed)
    parts = {"train": train, "val": val, "test": test}
    write_files(files | {out / f"{name}.jsonl": examples_as_json_lines(rows, out) for name, rows in parts.items()})
    tables = noun_tables(parts, nouns, Mentions(novel_words, english), english) if english and nouns else []
    return "\n\n".join([*tables, photo_table(parts)])


def _english_if_installed() -> English | None:
    try:
        return nltk_english()
    except UserError:
        say("objects are not counted: that needs `vqa-tf download nltk`")
        return None


def _pooled(paths: Sequence[str | Path], settings: SplitSettings) -> list[Example]:
    files = [read_questions(Path(path), settings, need_answers=True, group=settings.group) for path in paths]
    examples = [example for part in good_examples(files) for example in part]
    if len({example.id for example in examples}) < len(examples):
        return [example._replace(id=index) for index, example in enumerate(examples)]
    return examples


def _by_photo(examples: list[Example], rows: float, seed: int) -> tuple[list[Example], list[Example]]:
    """Copies of a photo count as one. Without copies, the split is the same with and without the files."""
    photo = number_distinct(photo_hashes(examples).tolist())[1]
    return hold_out(examples, linked_units(examples, photo), rows, seed)


def _by_noun(examples: list[Example], novel: Mentions) -> tuple[list[Example], list[Example]]:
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
    """A second search by other means: plain text against each word and its plural."""
    texts = {text for example in examples for text in (example.question, *example.answers)}
    words = f" {' / '.join(' '.join(tokenize(text)) for text in texts)} "
    forms = {form for word in novel_words for form in (word, plural(word), f"{word}s")}
    leaks = forms.intersection(words.split()) | {form for form in forms if " " in form and f" {form} " in words}
    if leaks:
        raise AssertionError(f"novel words leaked into training: {sorted(leaks)}")
