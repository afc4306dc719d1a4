"""The grounded architecture, and the choice of its answers from the training data and the general word lists."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from vqa_tf.core.console import log
from vqa_tf.data.example import Example
from vqa_tf.models import Architecture
from vqa_tf.settings.training import TrainSettings
from vqa_tf.text.answers import AnswerGroups, answer_key, commonest_answer, count_answers, group_answers
from vqa_tf.text.english import plural
from vqa_tf.text.word_lists import general_list

ARCHITECTURE = Architecture(
    defaults={"features": "siglip", "embedding_size": 256, "max_answers": 3000, "learning_rate": 3e-3, "phrases": True},
    parts=("vector", "grid"),
    is_grounded=True,
    extra_settings=("phrases", "absence", "novel_words"),
    default_epochs=8,
    default_batch_size=128,
)

ABSENT_ANSWERS = ("no", "0", "none")  # to a yes/no question, to a count, and to any other

_SYNONYMS = Path(__file__).parents[2] / "text" / "synonyms.txt"
_NOT_PLURALS = ("glasses", "shorts", "greens", "woods", "shades", "boxers", "trunks", "news", "sports", "whites")
_MIN_SINGLE_THINGS, _MIN_SINGLE_SHARE = 5, 0.003


def is_open_set(counts: Counter[str], things: Sequence[str]) -> bool:
    """Return True if more data would probably bring new `things` as answers.

    This is the Good-Turing estimate: unseen things are about as likely as those that occur exactly once.
    """
    singles = len({answer_key(answer) for answer, count in counts.items() if count == 1}.intersection(things))
    return singles >= max(_MIN_SINGLE_THINGS, _MIN_SINGLE_SHARE * counts.total())


def grounded_answers(
    examples: Sequence[Example], settings: TrainSettings, known: Sequence[Sequence[str]], more_things: Sequence[str]
) -> tuple[list[str], AnswerGroups]:
    """Return the model's answer list and its groups.

    `known` holds the trained, taught and general answers of the model that `--init` names.
    """
    counts = count_answers(commonest_answer(example.answers) for example in examples)
    ranked = [answer for answer, _ in counts.most_common(settings.max_answers)]
    things = general_list("things")
    is_open = settings.answers == "open" if settings.answers else is_open_set(counts, things)
    if not (settings.answers or settings.init):
        log("general words may be answers too" if is_open else "the answers form a closed set; see --answers")
    trained, taught, general = known
    if not is_open:
        if settings.answers == "train":
            return group_answers(ranked, [], [])
        return group_answers([*ranked, *([] if general else trained)], taught, [])
    required = ["yes", *ABSENT_ANSWERS] if settings.absence else []
    return group_answers([*ranked, *trained, *required], taught, [*general, *things, *more_things])


def synonym_groups(answers: Sequence[str]) -> list[list[str]]:
    """Return the groups of answers that differ only in number, in the order around "and", or as listed synonyms."""
    lines = _SYNONYMS.read_text(encoding="utf-8").splitlines()
    listed = [line.split(", ") for line in lines if not line.startswith("#")]
    first_of = {name: names[0] for names in listed for name in names}
    keys = [" and ".join(sorted(answer_key(answer).split(" and "))) for answer in answers]
    nouns = {key for key in (*keys, *first_of) if len(key) > 2 and key.isascii() and key[-1].isalpha()}
    singular_of = {form: noun for noun in sorted(nouns) if (form := plural(noun)) not in _NOT_PLURALS}
    groups = defaultdict(list)
    for answer, key in zip(answers, keys, strict=True):
        one = key if key in first_of else singular_of.get(key, key)
        groups[first_of.get(one, one)].append(answer)
    return [group for group in groups.values() if len(group) > 1]
