"""The ids that every vocabulary starts with."""

PAD, BOS, EOS, UNK = range(4)

# Ends each earlier sentence. Unknown characters are spelt in bytes, so no text has this id,
# and a sentence-level vocabulary needs no new piece to be given context.
SEPARATOR = UNK

# Stands for a word that noise has blanked. No source has it otherwise.
BLANK = BOS

# A vocabulary of whole words goes on with a tag for each of its two languages, and a word for all that it lacks.
FIRST_TAG, RARE_WORD, FIRST_WORD = 4, 6, 7
