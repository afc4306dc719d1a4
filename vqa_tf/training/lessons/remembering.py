"""Adding rows to a memory, and taking things out of it."""

import difflib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from vqa_tf.answering.keras_model import SingleModel
from vqa_tf.core.arrays import chunked, factorize
from vqa_tf.core.console import log
from vqa_tf.core.errors import UserError
from vqa_tf.core.tensorflow_setup import tf
from vqa_tf.core.weights import Arrays
from vqa_tf.data.example import Example
from vqa_tf.data.folders import DEFAULT_QUESTION
from vqa_tf.features.store import StoredRows
from vqa_tf.models.taught.layers import PhotoVectors, QuestionVectors, name_words
from vqa_tf.models.taught.memory import NAMING, NONE, Memory, Thing
from vqa_tf.models.taught.wording import AFTER_ANY_CUE, AFTER_VERB, ANYWHERE, asks_for_name
from vqa_tf.text.answers import answer_key, commonest_answer
from vqa_tf.text.word_lists import general_list

MAX_THINGS = 10_000
_MIN_REPEATS, _MIN_REPEATED_SHARE = 4, 0.25  # a repeated question is asked of this many of a lesson's photos
_NAMED_PHOTOS, _ORDINARY_NAMES, _ORDINARY_SHARE = 3, 3, 0.15
_ROW_FIELDS = ("photo", "question", "label", "was", "specialist", "is_pinned")
_BATCH_SIZE = 256
_ROUNDING = 1e-4  # a squared distance


def is_naming(example: Example, base: SingleModel) -> bool:
    """Return True if a row only asks what its photo shows, which makes its answer a thing."""
    return not example.choices and asks_for_name(base.metadata.vocabulary.tokenizer(example.question))


def repeated_rows(examples: Sequence[Example], base: SingleModel) -> np.ndarray:
    """Return a mask of the rows whose question is asked of many of the photos."""
    question = factorize(" ".join(base.metadata.vocabulary.tokenizer(row.question)) for row in examples)[1]
    least = max(_MIN_REPEATS, _MIN_REPEATED_SHARE * len({example.image for example in examples}))
    return np.bincount(question)[question] >= least


def empty_memory(base: SingleModel) -> Memory:
    arrays = {f"row_{field}": np.zeros(0, bool if field == "is_pinned" else np.int32) for field in _ROW_FIELDS}
    arrays |= {"photos": np.zeros((0, *base.feature_shapes["vector_0"]), np.float16), "is_repeated": np.zeros(1, bool)}
    return Memory([], {}, arrays | {"questions": _question_vectors([DEFAULT_QUESTION], base, base.max_words)})


def with_rows(
    memory: Memory,
    base: SingleModel,
    max_words: int,
    examples: Sequence[Example],
    was: Sequence[str],
    **fields: np.ndarray,
) -> Memory:
    """Return the memory with more rows, which replace any about the same photo and question. It must then be fitted.

    `was` holds the model's answers so far, and `fields` each row's `specialist`, `is_pinned` and `is_repeated`.
    """
    # "What type is it?" names a thing unless "What is this?" does, and if pinned it also keeps a row of its own.
    names, tokenizer = np.array([is_naming(example, base) for example in examples]), base.metadata.vocabulary.tokenizer
    is_reworded = names & [tokenizer(example.question) != tokenizer(DEFAULT_QUESTION) for example in examples]
    own = np.flatnonzero(is_reworded & fields["is_pinned"])
    order = np.r_[np.argsort(~is_reworded, kind="stable"), own]
    examples, was, names = [examples[row] for row in order], [was[row] for row in order], names[order]
    fields, added = {name: values[order] for name, values in fields.items()}, slice(len(is_reworded), None)
    names[added] = fields["is_repeated"][added] = False

    images, photo = factorize(example.image for example in examples)
    texts, question = factorize(example.question for example in examples)
    spelling = {answer_key(label): label for label in (*memory.labels, *memory.things)}
    thing_spelling = {answer_key(name): name for name in memory.things}
    answers = [
        (thing_spelling if is_name else spelling).setdefault(answer_key(answer), answer)
        for is_name, answer in zip(names, (commonest_answer(row.answers).strip() for row in examples), strict=True)
    ]
    mistakes = ["" if answer_key(old) == answer_key(new) else old for old, new in zip(was, answers, strict=True)]
    labels = list(dict.fromkeys([*memory.labels, *answers, *filter(None, mistakes)]))
    label_of = {label: index for index, label in enumerate(labels)}
    new = {
        "photos": _photo_vectors(base, base.photo_inputs.stored(images)),
        "questions": _question_vectors(texts, base, max_words),
        "is_repeated": np.bincount(question, fields["is_repeated"] & ~names) > 0,
        "row_photo": len(memory["photos"]) + photo,
        "row_question": np.where(names, NAMING, len(memory["questions"]) + question),
        "row_label": np.array([label_of[answer] for answer in answers]),
        "row_was": np.array([label_of.get(mistake, NONE) for mistake in mistakes]),
        "row_specialist": fields["specialist"],
        "row_is_pinned": fields["is_pinned"],
    }
    arrays = {name: np.concatenate([memory.arrays[name], new[name].astype(memory.arrays[name].dtype)]) for name in new}
    of_new_things = defaultdict(list)
    for example, answer, is_name in zip(examples, answers, names, strict=True):
        if is_name and answer not in memory.things:
            of_new_things[answer].append(example._replace(question=DEFAULT_QUESTION))
    if len(memory.things) + len(of_new_things) > MAX_THINGS:
        raise UserError(f"A model can hold {MAX_THINGS:,} things at most; teach fewer.")
    is_models = np.r_[~memory["row_is_pinned"], [bool(example.model) for example in examples]]
    return _tidied(labels, memory.things | _new_things(of_new_things, base), arrays, is_models)


def without_things(memory: Memory, base: SingleModel, names: Collection[str]) -> Memory:
    """Return the memory without some things and the rows that name them. It must then be fitted."""
    spelling = {answer_key(name): name for name in memory.things}
    for name in names:
        if answer_key(name) not in spelling:
            like = difflib.get_close_matches(answer_key(name), spelling, n=1)
            cure = f"did you mean {spelling[like[0]]!r}?" if like else "its manifest.json lists them under `things`."
            raise UserError(f"The model was taught no thing called {name!r} from photos; {cure}")
    removed, ordinary = {spelling[answer_key(name)] for name in names}, set(base.answers)
    is_removed = np.array([label in removed for label in (*memory.labels, "")])  # the last is for `NONE`
    is_ordinary = np.array([label in ordinary for label in memory.labels])  # as "red" is to other questions
    keep = ~is_removed[memory["row_label"]] | (is_ordinary[memory["row_label"]] & (memory["row_question"] != NAMING))
    arrays = {name: memory.arrays[name] for name in ("photos", "questions", "is_repeated")}
    arrays |= {f"row_{field}": memory[f"row_{field}"][keep] for field in _ROW_FIELDS}
    arrays["row_was"] = np.where(is_removed[arrays["row_was"]], NONE, arrays["row_was"])
    return _tidied(memory.labels, memory.things, arrays, ~arrays["row_is_pinned"])


def _tidied(labels: list[str], things: dict[str, Thing], arrays: Arrays, is_models: np.ndarray) -> Memory:
    """Merge equal vectors, keep one row for each photo and question, and drop whatever no row refers to."""
    photo, question = _equals(arrays["photos"]), _equals(arrays["questions"])
    is_repeated = (np.bincount(question, arrays["is_repeated"]) > 0)[question]
    rows = {field: arrays[f"row_{field}"] for field in _ROW_FIELDS}
    for part, same in (("photo", photo), ("question", question)):
        rows[part] = np.unique(same, return_index=True)[1][same][rows[part]]  # the first of its equals

    # The later row wins, but a model's never over a person's. It keeps the other's place in a specialist's gate.
    latest: dict[tuple[int, int], int] = {}
    specialist = rows["specialist"].copy()
    for row, pair in enumerate(zip(rows["photo"].tolist(), rows["question"].tolist(), strict=True)):
        earlier = latest.setdefault(pair, row)
        latest[pair] = earlier if is_models[row] and not rows["is_pinned"][row] and rows["is_pinned"][earlier] else row
        specialist[latest[pair]] = max(specialist[row], specialist[earlier])
    rows = {field: values[sorted(latest.values())] for field, values in (rows | {"specialist": specialist}).items()}

    photos, rows["photo"] = np.unique(rows["photo"], return_inverse=True)
    questions = np.union1d(rows["question"], [NAMING])
    used = np.union1d(rows["label"], rows["was"][rows["was"] != NONE])
    named = {labels[label] for label in rows["label"][rows["question"] == NAMING]}
    rows["question"], rows["label"] = np.searchsorted(questions, rows["question"]), np.searchsorted(used, rows["label"])
    rows["was"] = np.where(rows["was"] == NONE, NONE, np.searchsorted(used, rows["was"]))
    tidy = {f"row_{field}": values.astype(bool if field == "is_pinned" else np.int32) for field, values in rows.items()}
    tidy |= {"photos": arrays["photos"][photos], "questions": arrays["questions"][questions]}
    tidy["is_repeated"] = is_repeated[questions] & (questions != NAMING)
    return Memory([labels[label] for label in used], {name: things[name] for name in things if name in named}, tidy)


def _equals(vectors: np.ndarray) -> np.ndarray:
    """Number the vectors from 0, with one number for those that differ only by rounding."""
    vectors = vectors.astype(np.float32)
    order = np.argsort(vectors @ np.random.default_rng(0).standard_normal(vectors.shape[1:], np.float32))
    steps = np.square(np.diff(vectors[order], axis=0)).sum(axis=1)
    numbers = np.zeros(len(vectors), int)
    numbers[order[1:]] = np.cumsum(steps > _ROUNDING)
    return numbers


def _photo_vectors(base: SingleModel, stored: Mapping[str, StoredRows]) -> np.ndarray:
    layer, batches = PhotoVectors(base.network.full_model), chunked(np.arange(len(stored["vector_0"])), _BATCH_SIZE)
    parts = ([tf.cast(stored[name][batch], tf.float32) for name in ("vector_0", "grid_0")] for batch in batches)
    return np.concatenate([layer(*part) for part in parts]).astype(np.float16)


def _question_vectors(texts: Sequence[str], base: SingleModel, max_words: int) -> np.ndarray:
    vocabulary = base.metadata.vocabulary
    layer = QuestionVectors(base.network.full_model, vocabulary, len(vocabulary))
    tokens = vocabulary.encode(texts, max_words)
    return np.concatenate([layer(batch) for batch in chunked(tokens, _BATCH_SIZE)]).astype(np.float16)


def _new_things(rows: dict[str, list[Example]], base: SingleModel) -> dict[str, Thing]:
    """Find what the base model calls each thing, and whether its name is an ordinary word too."""
    if not rows:
        return {}
    vocabulary, nouns = base.metadata.vocabulary, {*general_list("things"), "man", "woman", "person", "child"}
    is_noun = np.array([answer in nouns and answer in vocabulary.ids for answer in base.answers])
    examples = [example for examples in rows.values() for example in examples[:_NAMED_PHOTOS]]
    thing = np.repeat(np.arange(len(rows)), [min(len(examples), _NAMED_PHOTOS) for examples in rows.values()])
    totals = np.zeros((len(rows), len(base.answers)), np.float32)
    for positions, scores in base.score_examples(examples):
        np.add.at(totals, thing[positions], scores * (is_noun + np.float32(1e-6)))

    things: dict[str, Thing] = {}
    for name, scores in zip(rows, totals, strict=True):
        best = np.argsort(-scores, kind="stable")[:_ORDINARY_NAMES]
        words = name_words(name, vocabulary)
        is_ordinary = answer_key(name) in base.columns or all(
            word in vocabulary.ids and (word.isalpha() or len(words) == 1) for word in words
        )
        things[name] = {
            "ordinary_names": [
                base.answers[column] for column in best if scores[column] >= _ORDINARY_SHARE * scores.max()
            ],
            "cue": (AFTER_VERB if name == name.lower() else AFTER_ANY_CUE) if is_ordinary else ANYWHERE,
        }
    if unaskable := [name for name in rows if not name_words(name, vocabulary)]:
        log(f"these names can be answers, but a question cannot name them: {', '.join(map(repr, unaskable[:10]))}")
    return things
