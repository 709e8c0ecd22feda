"""Phrase-based translation: language models, word alignment, phrase tables and the stack decoder."""
