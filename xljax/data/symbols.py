"""The ids that every vocabulary starts with."""

PAD, BOS, EOS, UNK = range(4)

# Ends each earlier sentence. Unknown characters are spelt in bytes, so no text has this id,
# and a sentence-level vocabulary needs no new piece to be given context.
SEPARATOR = UNK
