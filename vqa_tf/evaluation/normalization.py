"""How the official VQA evaluator rewrites answers before it compares them, quirks included."""

import functools
import re

_MARKS = ';/[]"{}()=+\\_-><@`,?!'
_ANY_MARK = re.compile(f"[{re.escape(_MARKS)}]")
_GROUPED_DIGITS = re.compile(r"\d,\d")
_PERIOD = re.compile(r"\.(?!\d)")
_MOST_PERIODS = 32

_NUMBERS = "zero one two three four five six seven eight nine ten"
_ARTICLES = ("a", "an", "the")
_CONTRACTIONS = {
    "n't": "ai are ca could did does do had has have is might must need ought sha should was were wo would",
    "n't've": "could had might should would",
    "'ve": "could might must not should they we what where who would you",
    "'d": "he how it someone something there they where who you",
    "'d've": "he it she somebody someone something there they we who y'all you",
    "'ll": "how it somebody someone something they what who why y'all you",
    "'re": "there they what why you",
    "'s": "he how somebody someone that there what when where who why",
    "": "'ow's'at 'twas ma'am o'clock y'all",
}


def _replacements() -> dict[str, str]:
    words = [stem + ending for ending, stems in _CONTRACTIONS.items() for stem in stems.split()]
    repairs = {
        word[:index] + word[index + 1 :]: word for word in words for index, mark in enumerate(word) if mark == "'"
    }
    digits = {name: str(value) for value, name in enumerate(_NUMBERS.split())}
    return repairs | digits | {"none": "0", "somebody'd": "somebodyd"}


_REPLACEMENTS = _replacements()
# The legacy table was typed with curly apostrophes but for these, so its other repairs match no answer.
_STRAIGHT = ("aint", "arent", "cant", "couldve", "couldnt", "weve", "wheres", "whove")
_LEGACY_REPLACEMENTS = {
    word: repaired if word in _STRAIGHT else repaired.replace("'", "\N{RIGHT SINGLE QUOTATION MARK}")
    for word, repaired in _REPLACEMENTS.items()
    if "'" not in word
}


def trimmed(answer: str) -> str:
    return answer.replace("\n", " ").replace("\t", " ").strip()


@functools.lru_cache(maxsize=1 << 18)
def without_punctuation(answer: str) -> str:
    text = answer
    for mark in set(_ANY_MARK.findall(answer)):
        deleted = f"{mark} " in answer or f" {mark}" in answer or _GROUPED_DIGITS.search(answer)
        text = text.replace(mark, "" if deleted else " ")
    return _PERIOD.sub("", text, count=_MOST_PERIODS)


@functools.lru_cache(maxsize=1 << 18)
def normalized(answer: str, legacy: bool = False) -> str:
    replacements = _LEGACY_REPLACEMENTS if legacy else _REPLACEMENTS
    is_plain = answer.replace(" ", "").isalnum()  # as most are, and this test is far quicker than the rewriting
    words = (answer if is_plain else without_punctuation(trimmed(answer))).lower().split()
    return " ".join([replacements.get(word, word) for word in words if word not in _ARTICLES])
