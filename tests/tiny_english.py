"""A tagger and word list small enough to read, in place of NLTK's."""

OBJECTS = {"dog", "cat", "kite", "ski", "bus", "knife", "pizza", "cake", "boat", "train", "band"}
OTHER_NOUNS = {"color", "picture", "red", "no"}
FORMS = {f"{noun}s": noun for noun in OBJECTS} | {"buses": "bus", "knives": "knife"}
VERB_FORMS = {"skiing": "ski"}


class TinyEnglish:
    def tags(self, words):
        return ["NN" if word in OBJECTS | OTHER_NOUNS else "NNS" if word in FORMS else "DT" for word in words]

    def lemmas(self, word, parts_of_speech="nv"):
        forms = FORMS | VERB_FORMS if "v" in parts_of_speech else FORMS
        return {word, forms.get(word, word)}

    def singular(self, noun):
        return FORMS.get(noun, noun)

    def names_object(self, noun):
        return noun in OBJECTS

    def class_names(self, imagenet_id):
        return {"n02084071": ["dog", "domestic_dog"]}[imagenet_id]
