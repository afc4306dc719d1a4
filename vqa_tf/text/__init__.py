"""Words and answers: tokenising, vocabularies and word vectors."""
