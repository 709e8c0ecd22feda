"""The ids that every vocabulary starts with."""

PAD, BOS, EOS, UNK = range(4)
