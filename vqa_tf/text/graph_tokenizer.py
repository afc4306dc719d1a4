"""The tokeniser as core TensorFlow ops. Its input must already be NFC, which core TensorFlow cannot produce."""

from vqa_tf.core.tensorflow_setup import tf
from vqa_tf.text.tokenizer import PAD, UNKNOWN, CodePointRanges, Tokenizer, Vocabulary, tokenize


def _character_class(ranges: CodePointRanges) -> str:
    return "[" + "".join(f"\\x{{{first:x}}}-\\x{{{last:x}}}" for first, last in ranges) + "]"


def spaced_words(texts: tf.Tensor, tokenizer: Tokenizer = tokenize) -> tf.Tensor:
    """Tokenise each text, and return its words joined by single spaces."""
    texts = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")  # stray bytes become separators
    texts = tf.strings.lower(tf.strings.regex_replace(texts, r"\x00", " "), encoding="utf-8")  # it stops at a NUL
    texts = tf.strings.regex_replace(texts, _character_class(tokenizer.singles), r" \0 ")
    return tf.strings.strip(tf.strings.regex_replace(texts, _character_class(tokenizer.separators) + "+", " "))


class WordIds(tf.Module):
    """A lookup from words to vocabulary ids inside a TensorFlow graph."""

    def __init__(self, vocabulary: Vocabulary, max_words: int) -> None:
        super().__init__()
        entries = tf.lookup.KeyValueTensorInitializer(vocabulary.words, tf.range(len(vocabulary)))
        self.table = tf.lookup.StaticHashTable(entries, UNKNOWN)
        self.max_words = max_words

    def __call__(self, spaced: tf.Tensor) -> tf.Tensor:
        """Convert the result of `spaced_words` to padded ids of shape (texts, max_words)."""
        words = tf.strings.split(spaced)
        return words.with_values(self.table.lookup(words.values)).to_tensor(PAD, shape=(None, self.max_words))
