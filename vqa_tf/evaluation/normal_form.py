"""The form in which the `normalized` rule compares answers.

The official normalisation deletes all punctuation and articles, which makes "-5" equal to "5", and "vitamin a" to
"vitamin". Here each step applies only where it leaves the meaning alone, and all else is kept.
"""

import functools
import re

from vqa_tf.text.answers import answer_key

_LETTER = r"[^\W\d_]"
_PLAIN_MARKS = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2212", "''\"\"--")  # curly quotes, hyphen and minus
_SENTENCE_ENDS = ".!?\u3002\u0964\u061f "  # with the Chinese and Hindi full stops, and the Arabic question mark
_QUOTED = re.compile(r"""(["'])([^"]+)\1""")  # a lone quote may mean feet or inches

_SMALL_NUMBERS = (
    "zero one two three four five six seven eight nine ten "
    "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for value, word in enumerate(_SMALL_NUMBERS.split())}
_VALUES |= {word: 10 * value for value, word in enumerate(_TENS.split(), start=2)}
_UNITS = _SMALL_NUMBERS.split()[1:10]
_NUMBER = re.compile(rf"(?<!\S)(?:(?:{'|'.join(_TENS.split())}) (?:{'|'.join(_UNITS)})|{'|'.join(_VALUES)})(?!\S)")
_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?![\d,])")
_FINAL_ZEROS = re.compile(r"(?<![\w.,])\d+\.\d*0(?![.,]?\d)")  # not in v1.10, or in the date 1.10.2020

# "A" is an article only where a noun phrase can start: not in "vitamin a pills", "a b c" or "a minor".
_BEFORE_PHRASE = "and|or|of|in|on|at|to|by|for|from|with|under|behind|near"
_NOT_A_NOUN = r"(?:and|or|to)\b|(?:plus|minus|positive|negative|major|minor)$"
_ARTICLE = re.compile(
    rf"(?:(^|, |\b(?:{_BEFORE_PHRASE}) )an?|(?<!\S)the) (?!{_NOT_A_NOUN})(?=.{{0,20}}?{_LETTER}{{2}})"
)
_BETWEEN_WORDS = re.compile(rf"(?<={_LETTER})(?:[-_]|, ?|\. )(?={_LETTER})")


@functools.lru_cache(maxsize=1 << 17)
def normal_form(answer: str) -> str:
    """Return the answer without what only spells it differently: "Two dogs." and "the 2 dogs" give "2 dogs"."""
    text = answer_key(answer)
    if text.isalnum():  # as most answers are
        return str(_VALUES.get(text, text))
    text = _without_final_stop(text.translate(_PLAIN_MARKS))
    if quoted := _QUOTED.fullmatch(text):
        text = _without_final_stop(quoted[2])
    text = _BETWEEN_WORDS.sub(" ", _ARTICLE.sub(r"\1", text)).replace("n't", "nt")
    text = _NUMBER.sub(lambda words: str(sum(map(_VALUES.__getitem__, words[0].split()))), text)
    text = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), text)
    return answer_key(_FINAL_ZEROS.sub(lambda number: number[0].rstrip("0").rstrip("."), text))


def _without_final_stop(text: str) -> str:
    return text.rstrip(_SENTENCE_ENDS) or text
