"""English plurals, by rule."""

import re

_IRREGULAR = {
    **{"calf": "calves", "half": "halves", "hoof": "hooves", "knife": "knives", "leaf": "leaves", "loaf": "loaves"},
    **{"scarf": "scarves", "shelf": "shelves", "thief": "thieves", "wife": "wives", "wolf": "wolves"},
    **{"cactus": "cacti", "child": "children", "foot": "feet", "goose": "geese", "mouse": "mice", "ox": "oxen"},
    **{"person": "people", "tooth": "teeth", "deer": "deer", "fish": "fish", "sheep": "sheep"},
    **{"human": "humans", "ottoman": "ottomans"},
}
_TAKE_ES = r"(s|x|z|ch|sh|tomato|potato|mango|hero|mosquito|volcano)$"


def plural(phrase: str) -> str:
    """Of a noun, or of a phrase that ends in one."""
    start, space, noun = phrase.rpartition(" ")
    if noun in _IRREGULAR:
        return start + space + _IRREGULAR[noun]
    if noun.endswith("man"):
        return phrase[:-3] + "men"
    if re.search(r"[^aeiou]y$", noun):
        return phrase[:-1] + "ies"
    return phrase + ("es" if re.search(_TAKE_ES, noun) else "s")
