"""A phrase-based translator, from monolingual or from parallel text."""
