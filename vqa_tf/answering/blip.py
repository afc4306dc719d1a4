"""`--model blip`: a large pretrained model that writes its answers, and needs no training."""

import functools
import heapq
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from PIL import Image
from tokenizers import Tokenizer

from vqa_tf.answering.answerer import Answerer, Candidate, Query, Ranking
from vqa_tf.answering.blip_runtime import BlipRuntime, EncodedQuestions, Memory, Prefix, Tokens
from vqa_tf.backbones.catalogue import BLIP, PretrainedWeights
from vqa_tf.core.arrays import chunked
from vqa_tf.core.errors import UserError
from vqa_tf.core.hashing import bytes_digest
from vqa_tf.data.images import Photo, open_photo, photo_bytes
from vqa_tf.text.answers import answer_key
from vqa_tf.text.long_questions import asking_part

SIZES = range(32, 769, 16)
PRECISIONS = ("int8", "float32")
MAX_QUESTION_TOKENS = 33  # BLIP was trained on no more, and answers longer questions almost at random
MAX_ANSWER_TOKENS = 20
MAX_CHOICE_TOKENS = 64
MIN_RUNNER_UP_SCORE = 0.001

_MAX_QUESTIONS = 16  # in one pack, whose self-attention costs the square of its length
_MAX_PREFIXES = 128  # in one call of the decoder; each gets a row of 30,524 logits
_LABEL_SMOOTHING = 0.1
_PUNCTUATION = [  # the tokeniser puts spaces around every mark
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r" ##|^##", ""),
        (r" ?([-/]) ?", r"\1"),
        (r"(?<=\d) ([.:]) (?=\d)", r"\1"),
        (r"(?<=\d) , (?=\d{3}\b)", ","),
        (r" ' (?=(?:s|t|d|m|re|ve|ll)\b)|(?<=\b[a-z]) ' ", "'"),
        (r" \. (?=(?:com|org|net|[a-z])\b)|(?<=\bwww) \. ", "."),
        (r" (?=[.,:;!?%')])|(?<=[$#(]) ", ""),
    )
]


class Blip(Answerer):
    """BLIP (Li et al., 2022), fine-tuned on VQA v2 and Visual Genome. It reads and writes English.

    The first use downloads 1.5 GB of weights and converts them for LiteRT. The best answer is decoded greedily, and
    the runners-up are the most probable other answers. A score is the probability of the whole answer or, with
    choices, its share among them.

    Args:
        size: The side in pixels that photos are resized to. BLIP was trained at 384; 224 is faster and less accurate.
        precision: "int8", or "float32", which is slower and needs more memory. A GPU always runs float32.
        weights: The repository that holds the weights and the tokeniser.
        min_runner_up_score: The lowest score of a runner-up. A higher one ends the search for them sooner.

    Example:
        >>> vqa_tf.ask("zebra.jpg", "What animal is this?", Blip(size=224))[0].answer
        'zebra'
    """

    name = "blip"
    photos_per_batch = 1

    def __init__(
        self,
        size: int = 384,
        precision: str = "int8",
        weights: PretrainedWeights = BLIP,
        min_runner_up_score: float = MIN_RUNNER_UP_SCORE,
    ) -> None:
        if size not in SIZES:
            raise UserError(f"BLIP's size must be a multiple of 16 from {SIZES[0]} to {SIZES[-1]}, not {size!r}.")
        if precision not in PRECISIONS:
            raise UserError(f"BLIP's precision must be {' or '.join(PRECISIONS)}, not {precision!r}.")
        self.size, self.precision, self._weights = size, precision, weights
        self.min_runner_up_score = min_runner_up_score
        self._tokenizer = _load_tokenizer(weights)
        special = map(self._special_token, ("[CLS]", "[SEP]", "[UNK]", "[PAD]", "[MASK]"))
        self._first, self._end, self._unknown, *unused = special
        self._start = self._tokenizer.get_vocab_size()  # [DEC] and [ENC] follow the tokeniser's own vocabulary
        self._never_written = [self._first, self._unknown, *unused, self._start, self._start + 1]
        self._last_photo: tuple[bytes, Memory] | None = None

    @property
    def fingerprint(self) -> str:
        return f"blip {self._weights.revision} {self.size} {self.precision} {self.min_runner_up_score}"

    @functools.cached_property
    def _runtime(self) -> BlipRuntime:
        """Made on first use, so that a mistake in the input is named before the large download."""
        return BlipRuntime(self._weights, self.size, self.precision)

    def _special_token(self, name: str) -> int:
        token = self._tokenizer.token_to_id(name)
        assert token is not None
        return token

    def answer(self, queries: Sequence[Query], top: int, *, explain: bool = False) -> list[Ranking]:
        rows_by_photo: dict[Photo, list[int]] = defaultdict(list)
        for row, query in enumerate(queries):
            rows_by_photo[query.photo].append(row)
        rankings: dict[int, Ranking] = {}
        for photo, rows in rows_by_photo.items():
            memory = self._encode_photo(photo)
            for pack in chunked(rows, _MAX_QUESTIONS):
                rankings.update(zip(pack, self._answer_pack(memory, [queries[row] for row in pack], top), strict=True))
        for row, query in enumerate(queries):
            rankings[row].note = self.note(query.question)
        return [rankings[row] for row in range(len(queries))]

    def unknown_words(self, question: str) -> list[str]:
        encoding = self._tokenizer.encode(question, add_special_tokens=False)
        spans = zip(encoding.ids, encoding.offsets, strict=True)
        return list(dict.fromkeys(question[start:end] for token, (start, end) in spans if token == self._unknown))

    def note(self, question: str) -> str | None:
        """Return a sentence that says what BLIP reads of `question`, if that is not all of it."""
        if (shortened := self._shorten(question)) == question:
            return None
        return f"the question is too long for BLIP, which reads about 25 words, so it was read as {shortened!r}"

    def _shorten(self, question: str) -> str:
        """Reduce a long text to its last question, and cut that if it is still too long."""
        sentence = asking_part(question, lambda part: len(self._tokenize(part)) <= MAX_QUESTION_TOKENS)
        offsets = self._tokenizer.encode(sentence, add_special_tokens=False).offsets
        return sentence if len(offsets) <= MAX_QUESTION_TOKENS else sentence[: offsets[MAX_QUESTION_TOKENS - 1][1]]

    def _tokenize(self, text: str) -> Tokens:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def _detokenize(self, tokens: Tokens) -> str:
        return join_word_pieces([self._tokenizer.id_to_token(token) or "" for token in tokens])

    def _encode_photo(self, photo: Photo) -> Memory:
        """Encode a photo. The last one is kept, because its questions may go on in the next call."""
        key = bytes_digest(photo_bytes(photo))
        if not self._last_photo or self._last_photo[0] != key:
            self._last_photo = None  # frees 43 MB
            pixels = np.asarray(open_photo(photo).resize((self.size, self.size), Image.Resampling.BICUBIC))
            self._last_photo = key, self._runtime.encode_photo(pixels)
        return self._last_photo[1]

    def _answer_pack(self, photo: Memory, queries: Sequence[Query], top: int) -> list[Ranking]:
        tokens = [(self._first, *self._tokenize(self._shorten(query.question)), self._end) for query in queries]
        questions = self._runtime.encode_questions(photo, tokens)
        searches = {
            index: AnswerSearch(top, self._end, self._detokenize, self.min_runner_up_score)
            for index, query in enumerate(queries)
            if not query.choices
        }
        while prefixes := [(index, prefix) for index, search in searches.items() for prefix in search.next_prefixes()]:
            for (index, prefix), scores in zip(prefixes, self._log_probabilities(questions, prefixes), strict=True):
                scores[self._never_written] = -np.inf
                searches[index].extend(prefix, scores)
        return [
            self._rank_choices(questions, index, query.choices, top)
            if query.choices
            else Ranking(searches[index].candidates())
            for index, query in enumerate(queries)
        ]

    def _rank_choices(self, questions: EncodedQuestions, index: int, choices: Sequence[str], top: int) -> Ranking:
        """Rank choices by the probability that BLIP writes each. Those that it cannot write are left out."""
        spelt = {choice: self._tokenize(choice) for choice in choices}
        unscored = [
            choice
            for choice, tokens in spelt.items()
            if self._unknown in tokens or not 0 < len(tokens) <= MAX_CHOICE_TOKENS
        ]
        names = list({answer_key(choice): choice for choice in spelt if choice not in unscored}.values())
        if not names:
            return Ranking([], unscored)
        followers: dict[Tokens, list[tuple[int, int]]] = defaultdict(list)  # each choice's column and next token
        for column, name in enumerate(names):
            for length, token in enumerate((*spelt[name], self._end)):
                followers[spelt[name][:length]].append((column, token))
        totals = np.zeros(len(names))
        rows = self._log_probabilities(questions, [(index, prefix) for prefix in followers])
        for pairs, row in zip(followers.values(), rows, strict=True):
            for column, token in pairs:
                totals[column] += row[token]
        # Only if every choice was scored must the right answer be one of these.
        scores = np.exp(totals if unscored else totals - np.logaddexp.reduce(totals))
        best = np.argsort(-totals, kind="stable")[:top]
        return Ranking([Candidate(names[column], float(scores[column])) for column in best], unscored)

    def _log_probabilities(self, questions: EncodedQuestions, prefixes: Sequence[Prefix]) -> Iterator[np.ndarray]:
        """Yield the log-probabilities of the token after each prefix, of shape (vocabulary,)."""
        for batch in chunked(prefixes, _MAX_PREFIXES):
            started = [(index, (self._start, *tokens)) for index, tokens in batch]
            yield from map(unsmoothed_log_softmax, self._runtime.next_logits(questions, started))


class AnswerSearch:
    """Greedy decoding of one question's answer, and a best-first search for its runners-up.

    The search is exact, so a larger `top` only adds to the end of the list. The caller runs the decoder on
    `next_prefixes` and passes each result to `extend`, until no prefix is left.
    """

    def __init__(
        self, top: int, end_token: int, detokenize: Callable[[Tokens], str], min_score: float = MIN_RUNNER_UP_SCORE
    ) -> None:
        self.top, self.end_token, self.detokenize, self.min_score = top, end_token, detokenize, min_score
        self._greedy: Tokens = ()
        self._best: str | None = None
        self._scores: dict[Tokens, float] = {(): 0.0}  # log-probabilities, as are all the scores here
        self._frontier: list[tuple[float, Tokens]] = []  # a heap of the other prefixes, most probable first
        self._finished: dict[str, float] = {}

    def next_prefixes(self) -> list[Tokens]:
        """Return the prefixes to extend next: the greedy one, and those that could still become runners-up."""
        prefixes, threshold = [self._greedy] if self._best is None else [], self._threshold()
        while self._frontier and -self._frontier[0][0] >= threshold and len(prefixes) < 2 * self.top:
            prefixes.append(heapq.heappop(self._frontier)[1])
        return prefixes

    def extend(self, prefix: Tokens, log_probabilities: np.ndarray) -> None:
        """Take in the distribution of the token after `prefix`."""
        scores = self._scores[prefix] + log_probabilities.astype(np.float64)
        if not prefix:
            scores[self.end_token] = -np.inf  # an answer is never empty
        greedy = int(scores.argmax()) if prefix == self._greedy else None
        likely = np.flatnonzero(scores >= self._threshold()).tolist()
        for token in dict.fromkeys(likely if greedy is None else [greedy, *likely]):
            score, tokens = float(scores[token]), prefix if token == self.end_token else (*prefix, token)
            if token == self.end_token or len(tokens) == MAX_ANSWER_TOKENS:
                self._finish(self.detokenize(tokens), score, is_best=token == greedy)
                continue
            self._scores[tokens] = score
            if token == greedy:
                self._greedy = tokens
            else:
                heapq.heappush(self._frontier, (-score, tokens))

    def candidates(self) -> list[Candidate]:
        """Return the answers, best first."""
        assert self._best is not None
        best = self._finished[self._best]
        # Greedy decoding can miss a more probable answer. Its score is capped, so that the list stays in order.
        others = [Candidate(text, math.exp(min(score, best))) for text, score in self._runners_up()]
        return [Candidate(self._best, math.exp(best)), *others]

    def _finish(self, text: str, score: float, *, is_best: bool) -> None:
        if is_best:
            self._best, self._finished[text] = text, score
        elif text != self._best:  # two spellings in word pieces can give one text
            self._finished[text] = max(score, self._finished.get(text, -math.inf))

    def _runners_up(self) -> list[tuple[str, float]]:
        others = (item for item in self._finished.items() if item[0] != self._best)
        return heapq.nlargest(self.top - 1, others, key=lambda item: item[1])

    def _threshold(self) -> float:
        """Return the score that a prefix needs to lead to a runner-up. A longer answer can only score less."""
        if self.top == 1:
            return math.inf
        others = self._runners_up()
        return others[-1][1] if len(others) == self.top - 1 else math.log(self.min_score)


def unsmoothed_log_softmax(logits: np.ndarray) -> np.ndarray:
    """Return log-probabilities without BLIP's label smoothing, which spreads 0.1 over the whole vocabulary.

    With it, a token would reach 0.9 at most, a certain "yes" 0.81, and each further word would cost another tenth.
    """
    shifted = logits - logits.max()
    weights = np.exp(shifted)
    total = weights.sum()
    plausible = weights[weights >= min(1, 1e-4 * total)].sum()  # keeps the sum of these tokens' shares within 1
    return shifted - np.log(max((1 - _LABEL_SMOOTHING) * total, plausible))


def join_word_pieces(pieces: Sequence[str]) -> str:
    """Join word pieces as a person would write them, such as "t-shirt" and "10:30"."""
    text = " ".join(pieces)
    for pattern, replacement in _PUNCTUATION:
        text = pattern.sub(replacement, text)
    return text


def _load_tokenizer(weights: PretrainedWeights) -> Tokenizer:
    file = weights.file("tokenizer.json")
    try:
        tokenizer = Tokenizer.from_file(str(file))
    except Exception:  # the library raises nothing narrower
        raise UserError(f"{file.resolve()} is damaged; delete it to download it again.") from None
    tokenizer.encode_special_tokens = True  # "[SEP]" in a question is plain text
    return tokenizer
