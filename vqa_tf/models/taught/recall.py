"""The layer that blends a grounded model's scores with what its memory says."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from vqa_tf.core.tensorflow_setup import keras, tf
from vqa_tf.models.grounded import ABSENT_ANSWERS
from vqa_tf.models.taught.memory import NAMING, NONE, SAME_QUESTION, Memory, directions
from vqa_tf.models.taught.wording import COUNT, KINDS, WHAT, YES_NO

PRESENCE_ANSWERS = ("yes", *ABSENT_ANSWERS)

_PHOTO_EDGE, _QUESTION_EDGE = 0.008, 0.03  # the widths of the gates, in cosine and in squared distance
_FAR = 100.0
_LATER_WINS = 0.002  # in cosine, between rows about two copies of a photo
_SAME_MISTAKE = 1.33  # a question this near a corrected one follows it if it repeats the mistake
_SPECIALIST_SHARE, _USUAL_KIND, _SURE, _SAME_WORDING = 0.9, 0.02, 0.4, 0.008
_NETWORK_POWER, _NETWORK_FLOOR = 0.5, 0.01  # how far the network's own score sways a discriminant
# A thing that is asked after is likelier than the others, and more so if the question takes it for granted.
_ASKED_ODDS, _PRESUMED_ODDS, _PRESUMED_SLACK = 8.0, 30.0, 0.08
_MAX_SURENESS = 0.99


def _gate(margin: tf.Tensor, edge: float) -> tf.Tensor:
    return tf.sigmoid(tf.clip_by_value(margin / edge, -30.0, 30.0))


def _blend(scores: tf.Tensor, others: tf.Tensor, share: tf.Tensor) -> tf.Tensor:
    return scores + share[:, None] * (others - scores)


def _products(vectors: tf.Tensor, table: np.ndarray) -> tf.Tensor:
    return tf.matmul(vectors, table, transpose_b=True)


def _distances(vectors: tf.Tensor, table: np.ndarray) -> tf.Tensor:
    lengths = tf.reduce_sum(tf.square(vectors), axis=1, keepdims=True)
    return lengths + np.square(table).sum(axis=1) - 2 * _products(vectors, table)


def _pick(values: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
    """Return the entry at `index` of each row of `values`."""
    return tf.reduce_sum(values * tf.one_hot(index, values.shape[1]), axis=1)


class Recall(keras.layers.Layer):
    """The output layer of a taught model. Where nothing in the memory is near, it returns the base model's scores.

    Four steps each take a share of the scores, and a later one wins: the specialists, the things, the
    discriminants of repeated questions, and the pinned rows.

    Args:
        memory: The memory.
        columns: The column of each label, ordinary name and presence answer in the output.
        member_columns: For the base model and each specialist, the output's column for each of its answers.
        answers: The number of columns.

    Call arguments:
        photos, questions: Each question's vectors.
        members: Each member's `scores`, and its attention over `regions` and `words`.
        names: What `Names` returns, or nothing if there are no things.

    Returns:
        The `logits`, and the members' blended attention.
    """

    def __init__(
        self, memory: Memory, columns: Mapping[str, int], member_columns: Sequence[np.ndarray], answers: int
    ) -> None:
        super().__init__(name="recall")
        self.memory, self.answers = memory, answers
        self.column_of, self.member_columns = columns.__getitem__, tuple(member_columns)
        self.absent_columns = tuple(columns[answer] for answer in ABSENT_ANSWERS if answer in columns)
        self.label_columns = np.array([columns[label] for label in memory.labels], np.int32)

    def compute_output_spec(self, photos: Any, questions: Any, members: Any, names: Any) -> Any:
        attention = {name: keras.KerasTensor(members[0][name].shape) for name in ("regions", "words")}
        return attention | {"logits": keras.KerasTensor((photos.shape[0], self.answers))}

    def call(self, photos: tf.Tensor, questions: tf.Tensor, members: Any, names: Any) -> dict[str, tf.Tensor]:
        scores = self._spread(members[0]["scores"], self.member_columns[0])
        attention = {name: members[0][name] for name in ("regions", "words")}
        for number, specialist in enumerate(members[1:]):
            share = self._specialist_share(number, scores, photos, questions)
            scores = _blend(scores, self._spread(specialist["scores"], self.member_columns[1 + number]), share)
            attention = {name: _blend(weights, specialist[name], share) for name, weights in attention.items()}
        if self.memory.things:
            scores = self._with_things(scores, photos, questions, names)
        if self.memory["is_repeated"].any():
            scores = self._with_discriminants(scores, photos, questions)
        if self.memory["row_is_pinned"].any():
            scores = self._with_pinned_rows(scores, photos, questions)
        return attention | {"logits": tf.math.log(tf.maximum(scores, 1e-30))}

    def _spread(self, scores: tf.Tensor, columns: np.ndarray) -> tf.Tensor:
        """Add scores (questions, len(columns)) into those columns of the output."""
        if len(set(columns.tolist())) < len(columns):
            shape = (self.answers, tf.shape(scores)[0])
            return tf.transpose(tf.scatter_nd(columns[:, None], tf.transpose(scores), shape))
        source = np.full(self.answers, len(columns), np.int32)
        source[columns] = np.arange(len(columns))
        return tf.gather(tf.pad(scores, [[0, 0], [0, 1]]), source, axis=1)

    def _near(self, part: str, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the vectors of the distinct photos or questions of some rows, and each row's place among them."""
        used, index = np.unique(self.memory[f"row_{part}"][rows], return_inverse=True)
        return self.memory[f"{part}s"][used], index.astype(np.int32)

    def _specialist_share(self, number: int, scores: tf.Tensor, photos: tf.Tensor, questions: tf.Tensor) -> tf.Tensor:
        rows = self.memory["row_specialist"] == number
        likeness = tf.reduce_max(_products(photos, self._near("photo", rows)[0]), axis=1)
        known = self._near("question", rows)[0]
        kinds = known[:, -KINDS:].argmax(axis=1)
        usual = known[
            np.bincount(kinds)[kinds] >= _USUAL_KIND * len(kinds)
        ]  # a stray row must not claim its whole kind
        distance = tf.reduce_min(_distances(directions(questions, keras.ops), directions(usual)), axis=1)
        by_question = _gate(self.memory["specialist_reach"][number] - distance, _QUESTION_EDGE)
        # In another wording, a sure answer that no row has suggests another question: "What room is this?".
        is_foreign = np.ones(self.answers, np.float32)
        is_foreign[[*self.label_columns[self.memory["row_label"][rows]], *self.absent_columns]] = 0
        is_sure = _gate(tf.reduce_max(scores * is_foreign, axis=1) - _SURE, _QUESTION_EDGE)
        by_question *= 1 - is_sure * _gate(distance - _SAME_WORDING, _SAME_WORDING / 8)
        return (
            _SPECIALIST_SHARE * by_question * _gate(likeness - self.memory["specialist_threshold"][number], _PHOTO_EDGE)
        )

    def _with_things(self, scores: tf.Tensor, photos: tf.Tensor, questions: tf.Tensor, names: Any) -> tf.Tensor:
        memory, things, kinds = self.memory, self.memory.things, tf.one_hot(names["kind"], KINDS)
        which = tf.nn.softmax(_products(photos, memory["thing_weights"]) + memory["thing_biases"])
        margins = _products(photos, memory["thing_means"]) - memory["thing_thresholds"]
        is_known = _MAX_SURENESS * _gate(tf.reduce_max(margins, axis=1), _PHOTO_EDGE)

        # The thing's name takes the scores of its ordinary names or, if a name is all that is asked for, every score.
        width = max(len(thing["ordinary_names"]) for thing in things.values())
        ordinary = [np.resize(list(map(self.column_of, thing["ordinary_names"])), width) for thing in things.values()]
        best = tf.gather(np.array(ordinary, np.int32), tf.argmax(which, axis=1, output_type=tf.int32))
        is_ordinary = tf.reduce_max(tf.one_hot(best, self.answers), axis=1)
        is_naming = _gate(SAME_QUESTION - _distances(questions, memory["questions"][NAMING, None]), _QUESTION_EDGE)
        wants_name = is_known * kinds[:, WHAT] * (1 - names["is_meant"])
        taken = scores * tf.maximum(is_ordinary, is_naming) * wants_name[:, None]
        named = self._spread(which, np.array(list(map(self.column_of, things)), np.int32))
        scores += named * tf.reduce_sum(taken, axis=1, keepdims=True) - taken

        probability, margin = _pick(which, names["thing"]), _pick(margins, names["thing"])

        def presence(odds: float, slack: float) -> tf.Tensor:
            odds = min(odds, max(1, len(things) - 1))
            return _gate(margin + slack, _PHOTO_EDGE) * odds * probability / (1 + (odds - 1) * probability)

        yes, no, zero, none = (tf.one_hot([self.column_of(answer)], self.answers) for answer in PRESENCE_ANSWERS)
        is_yes_no, is_count = kinds[:, YES_NO, None], kinds[:, COUNT, None]
        absent = is_yes_no * no + is_count * zero + (1 - is_yes_no - is_count) * none
        asks_if_there = names["is_named"] * names["is_alone"] * kinds[:, YES_NO]
        is_missing = tf.maximum(asks_if_there, 1 - presence(_PRESUMED_ODDS, _PRESUMED_SLACK))
        scores = _blend(scores, absent, _MAX_SURENESS * names["is_meant"] * is_missing)
        return _blend(scores, yes, _MAX_SURENESS * asks_if_there * presence(_ASKED_ODDS, 0))

    def _with_discriminants(self, scores: tf.Tensor, photos: tf.Tensor, questions: tf.Tensor) -> tf.Tensor:
        memory = self.memory
        repeated = np.flatnonzero(memory["is_repeated"])
        distances = _distances(questions, memory["questions"][repeated])
        nearest = tf.argmin(distances, axis=1, output_type=tf.int32)

        rows = memory["is_repeated"][memory["row_question"]]
        vectors, photo = self._near("photo", rows)
        elsewhere = np.full((len(repeated), len(vectors)), _FAR, np.float32)
        elsewhere[np.searchsorted(repeated, memory["row_question"][rows]), photo] = 0
        likeness = tf.reduce_max(_products(photos, vectors) - tf.gather(elsewhere, nearest), axis=1)
        share = _gate(likeness - tf.gather(memory["repeated_thresholds"], nearest), _PHOTO_EDGE)
        share *= _gate(SAME_QUESTION - tf.reduce_min(distances, axis=1), _QUESTION_EDGE)

        columns = self.label_columns[memory["class_labels"]]
        logits = _products(photos, memory["class_weights"]) + memory["class_biases"]
        logits += _NETWORK_POWER * tf.math.log(tf.gather(scores, columns, axis=1) + _NETWORK_FLOOR)
        is_own = nearest[:, None] == np.searchsorted(repeated, memory["class_questions"]).astype(np.int32)
        classes = self._spread(tf.nn.softmax(tf.where(is_own, logits, -1e4)), columns)
        return _blend(scores, classes, share * tf.gather(memory["repeated_shares"], nearest))

    def _with_pinned_rows(self, scores: tf.Tensor, photos: tf.Tensor, questions: tf.Tensor) -> tf.Tensor:
        memory, rows = self.memory, self.memory["row_is_pinned"]
        (photo_vectors, photo), (question_vectors, question) = self._near("photo", rows), self._near("question", rows)
        likeness = tf.gather(_products(photos, photo_vectors), photo, axis=1)  # (questions, rows)
        distances = tf.gather(_distances(questions, question_vectors), question, axis=1)

        was = memory["row_was"][rows]
        mistakes = np.where(was == NONE, NONE, self.label_columns[was]).astype(np.int32)
        repeats = tf.cast(tf.argmax(scores, axis=1, output_type=tf.int32)[:, None] == mistakes, tf.float32)
        is_yes_no = tf.sign(questions[:, YES_NO - KINDS, None])  # half of all such questions would repeat a mistake
        reach = SAME_QUESTION + (_SAME_MISTAKE - SAME_QUESTION) * repeats * (1 - is_yes_no)
        is_near = tf.cast((likeness >= memory["pinned_thresholds"]) & (distances <= reach), tf.float32)
        recency = np.linspace(0, _LATER_WINS, len(photo), dtype=np.float32)
        best = tf.argmax(likeness - distances + recency + _FAR * is_near, axis=1, output_type=tf.int32)
        answer = tf.one_hot(tf.gather(self.label_columns[memory["row_label"][rows]], best), self.answers)
        return _blend(scores, answer, _MAX_SURENESS * tf.reduce_max(is_near, axis=1))
