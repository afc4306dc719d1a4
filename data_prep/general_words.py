"""A script that derives the general word lists that every grounded model knows, from WordNet and wordfreq.

pip install wordfreq && vqa-tf download nltk && python -m vqa_tf.data_prep.general_words vqa_tf/text
"""

import sys
from pathlib import Path
from typing import Any

from vqa_tf.core.outputs import write_files
from vqa_tf.text.english import VAGUE_NOUNS, nltk_english, plural

_EVERYDAY_WORDS, _CONSIDERED_WORDS = 3500, 32_000
_MIN_PLURAL_FREQUENCY = 3.3  # Zipf scale: two uses in a million words
_MIN_RARE_FREQUENCY = 2.0  # one use in ten million
# People are left out: a model should not guess who or what someone is from their looks.
_THINGS = {f"noun.{kind}" for kind in ("animal", "artifact", "food", "object", "plant", "substance")}
_RARE_THINGS = _THINGS - {"noun.object", "noun.substance"}  # those two are mostly geology and chemistry
_OFFENSIVE = {"ethnic_slur.n.01", "obscenity.n.02", "disparagement.n.01"}
_CREDIT = """\
# Made by data_prep/general_words.py from WordNet 3.0 (Princeton University, WordNet licence) and
# wordfreq (Robyn Speer, data under CC BY-SA 4.0). This list is under CC BY-SA 4.0.
"""


def _is_offensive(wordnet: Any, word: str) -> bool:
    return any(domain.name() in _OFFENSIVE for sense in wordnet.synsets(word)[:4] for domain in sense.usage_domains())


def _is_thing(wordnet: Any, word: str) -> bool:
    """Return True if one of a word's first two senses as a common noun is a thing, and that use is not rare."""
    lemmas = [lemma for lemma in wordnet.lemmas(word) if lemma.name() == word]
    nouns = [lemma.synset() for lemma in lemmas if lemma.synset().pos() == "n"]
    uses_as_thing = sum(lemma.count() for lemma in lemmas if lemma.synset().lexname() in _THINGS)
    uses = sum(lemma.count() for lemma in wordnet.lemmas(word)) + 5 * (wordnet.morphy(word, "v") not in (None, word))
    return any(sense.lexname() in _THINGS for sense in nouns[:2]) and uses_as_thing + 1 >= uses / 4


def _may_be_thing(wordnet: Any, word: str) -> bool:
    """Return True if one of a word's first three senses as a common noun is a thing."""
    senses = [lemma.synset() for lemma in wordnet.lemmas(word, "n") if lemma.name() == word]
    return any(sense.lexname() in _RARE_THINGS for sense in senses[:3]) and not _is_offensive(wordnet, word)


def general_words() -> tuple[list[str], list[str]]:
    """Return two lists: words to ask with, which include rare things, and the common things that may be answers."""
    import wordfreq

    wordnet = nltk_english().wordnet
    ranked = [word for word in wordfreq.top_n_list("en", _CONSIDERED_WORDS, ascii_only=True) if word.isalpha()]
    ranked = [word for word in ranked if not _is_offensive(wordnet, word)]
    # The commonest words that WordNet takes for things are not: "are", "was", "might".
    things = [word for word in ranked[200:] if len(word) > 2 and word not in VAGUE_NOUNS and _is_thing(wordnet, word)]
    plurals = [form for form in map(plural, things) if wordfreq.zipf_frequency(form, "en") >= _MIN_PLURAL_FREQUENCY]
    things = sorted({*things, *plurals})
    rare = [
        word
        for word in wordnet.all_lemma_names("n")
        if word.isalpha() and len(word) > 2 and _may_be_thing(wordnet, word)
        if max(wordfreq.zipf_frequency(form, "en") for form in (word, f"{word}s")) >= _MIN_RARE_FREQUENCY
    ]
    return sorted({*ranked[:_EVERYDAY_WORDS], *rare} - set(things)), things


if __name__ == "__main__":
    lists = zip(("general_words.txt", "general_things.txt"), general_words(), strict=True)
    write_files({Path(sys.argv[1], name): _CREDIT + "\n".join(words) + "\n" for name, words in lists}, overwrite=True)
