"""The thesis's tables about a split, as Markdown."""

from collections import Counter
from collections.abc import Mapping, Sequence

from vqa_tf.examples.example import Example
from vqa_tf.markdown import markdown_table
from vqa_tf.text.english import English
from vqa_tf.text.nouns import Mentions, NounFinder, known_nouns

Parts = Mapping[str, Sequence[Example]]


def noun_tables(parts: Parts, nouns: NounFinder, novel: Mentions, english: English) -> list[str]:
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
