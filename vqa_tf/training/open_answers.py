"""The words and answers of a grounded model: its training data's, and the general lists'."""

from collections import Counter
from collections.abc import Sequence

from vqa_tf.answering.knowledge import Knowledge
from vqa_tf.examples.example import Example
from vqa_tf.progress import say
from vqa_tf.settings.training import TrainSettings
from vqa_tf.text.answer_groups import AnswerGroups, grouped
from vqa_tf.text.answers import answer_key, commonest_answer, count_answers
from vqa_tf.text.word_lists import general_list

_LEAST_SINGLE_THINGS, _LEAST_SINGLE_SHARE = 5, 0.003


def is_open_set(counts: Counter[str], things: Sequence[str]) -> bool:
    """Whether more rows would bring new things as answers: as often, by Good and Turing, as things occur once."""
    singles = len({answer_key(answer) for answer, count in counts.items() if count == 1}.intersection(things))
    return singles >= max(_LEAST_SINGLE_THINGS, _LEAST_SINGLE_SHARE * counts.total())


def grounded_answers(
    examples: Sequence[Example], settings: TrainSettings, known: Knowledge, more_things: Sequence[str]
) -> tuple[list[str], AnswerGroups]:
    counts = count_answers(commonest_answer(example.answers) for example in examples)
    ranked = [answer for answer, _ in counts.most_common(settings.max_answers)]
    things = general_list("things")
    is_open = settings.answers == "open" if settings.answers else is_open_set(counts, things)
    if not settings.answers:
        say("general words may be answers too" if is_open else "the answers form a closed set; see --answers")
    trained, taught, general = known.groups.split(known.answers)
    if not is_open:
        return grouped(ranked, [] if settings.answers == "train" else taught, [])
    return grouped([*ranked, *trained], taught, [*general, *things, *more_things])
