"""Embed monolingual corpora, map them into one space, and evaluate it."""
