"""Scores for translations, word vectors and encoders."""
