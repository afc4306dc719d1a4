"""Text processing: tokenising, vocabularies, answers, corpora and word vectors."""
