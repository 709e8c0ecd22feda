"""The language model and the aligner as programs that read and write what their peers do."""

import sys
from collections import defaultdict
from itertools import count
from pathlib import Path

import numpy as np

from xljax.phrase.sentences import SYMBOLS, Sentences, offsets_of


def numbered(lines):
    numbers = defaultdict(count(len(SYMBOLS)).__next__)
    tokens, lengths = [], []
    for line in lines:
        words = line.split()
        tokens += map(numbers.__getitem__, words)
        lengths.append(len(words))
    return [*SYMBOLS, *numbers], Sentences(np.array(tokens, np.int32), offsets_of(lengths))


def lm(text, out, min_count):
    from xljax.phrase.arpa import write_arpa
    from xljax.phrase.kneser_ney import estimate

    with Path(text).open() as file:
        words, sentences = numbered(file)
    model = estimate(sentences, len(words), 5, int(min_count))
    write_arpa(Path(out), model, words) if out.endswith(".arpa") else model.save(Path(out))


def align(text, out):
    from xljax.phrase.links import AlignedText
    from xljax.phrase.word_alignment import UNALIGNED, align

    sides = zip(*(line.split("|||") for line in Path(text).read_text().splitlines()), strict=True)
    source, target = (numbered(side)[1] for side in sides)
    forward, backward = align(source, target), align(target, source)
    joined = AlignedText.symmetrised(source, target, forward, backward).links
    owners = [np.arange(len(side)).repeat(side.lengths) for side in (source, target)]
    found = {
        "forward": (owners[1], forward, target.places()),
        "backward": (owners[0], source.places(), backward),
        "joined": (owners[0][joined[:, 0]], source.places()[joined[:, 0]], target.places()[joined[:, 1]]),
    }
    longest = max(source.lengths.max(), target.lengths.max())
    names = np.array([[f"{i}-{j}" for j in range(longest)] for i in range(longest)], object)
    for name, (lines, i, j) in found.items():
        linked = np.minimum(i, j) != UNALIGNED
        parts = np.split(names[i[linked], j[linked]], np.searchsorted(lines[linked], np.arange(1, len(source))))
        Path(f"{out}.{name}").write_text("".join(" ".join(part.tolist()) + "\n" for part in parts))


if __name__ == "__main__":
    {"lm": lm, "align": align}[sys.argv[1]](*sys.argv[2:])
