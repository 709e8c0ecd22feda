"""A back-off n-gram model as a trie in two arrays: 20 bytes for each n-gram. Scores are natural logarithms."""

import dataclasses
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

from xljax.phrase.sentences import START, Sentences, offsets_of
from xljax.runtime.files import write_arrays
from xljax.runtime.kernels import inlined, kernel
from xljax.runtime.workers import cpu_count, in_threads

NO_CONTEXT = -1
# `link` is the longest suffix that is a context. The n-grams that extend a node start at `first`.
_NODE = np.dtype([("score", "f4"), ("backoff", "f4"), ("link", "i4"), ("first", "i4")])


class Ngrams(NamedTuple):
    """Those of one length, in the order of their words. Single words are the whole vocabulary."""

    prefixes: np.ndarray  # among those one word shorter
    words: np.ndarray  # the last of each
    scores: np.ndarray
    backoffs: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class LanguageModel:
    words: np.ndarray  # each node's last word; the first nodes are the words themselves
    nodes: np.ndarray  # and one more, for its `first`
    sizes: np.ndarray  # how many there are of each length

    @classmethod
    def of(cls, levels: Sequence[Ngrams]) -> "LanguageModel":
        sizes = np.array([len(level.words) for level in levels])
        starts, nodes = offsets_of(sizes), np.zeros(sizes.sum() + 1, _NODE)
        nodes["first"], nodes["link"] = starts[-1], NO_CONTEXT
        for at, level in enumerate(levels):
            part = nodes[starts[at] : starts[at + 1]]
            part["score"], part["backoff"] = level.scores, level.backoffs
            if at + 1 < len(levels):
                children = np.bincount(levels[at + 1].prefixes, minlength=len(part))
                part["first"] = starts[at + 1] + offsets_of(children)[:-1]
        words = np.concatenate([level.words for level in levels], dtype=np.int32)
        for start, end in pairwise(starts[:-1]):
            # A link is found through those of the shorter n-grams alone.
            bands = np.linspace(start, end, 8 * cpu_count() + 1).astype(int)
            list(in_threads(lambda band: _link(words, nodes, *band), pairwise(bands)))
        return cls(words, nodes, sizes)

    def levels(self) -> Iterator[Ngrams]:
        prefixes = np.zeros(self.sizes[0], np.int32)
        for start, end in pairwise(offsets_of(self.sizes)):
            part = self.nodes[start:end]
            yield Ngrams(prefixes, self.words[start:end], part["score"], part["backoff"])
            prefixes = np.arange(end - start, dtype=np.int32).repeat(np.diff(self.nodes["first"][start : end + 1]))

    def scores(self, text: Sentences) -> np.ndarray:
        """Of each word after those before it in its sentence. START scores 0."""
        scores = np.empty(len(text.tokens), np.float32)
        _score(self.words, self.nodes, text.tokens, text.offsets, scores)
        return scores

    def perplexity(self, text: Sentences) -> float:
        """Over the words, unknown ones included, and the end of each sentence."""
        return float(np.exp(-self.scores(text.framed()).sum(dtype=float) / (len(text.tokens) + len(text))))

    def save(self, path: Path) -> None:
        write_arrays(path, {"words": self.words, "nodes": self.nodes.view(np.int32), "sizes": self.sizes})

    @classmethod
    def load(cls, path: Path) -> "LanguageModel":
        arrays = load_file(path)
        return cls(arrays["words"], arrays["nodes"].view(_NODE), arrays["sizes"])


@inlined
def advance(words: np.ndarray, nodes: np.ndarray, state: int, word: int) -> tuple[float, np.int64]:
    """The word's score after a state, and the next state: the shortest context that predicts as the whole does."""
    score, found = 0.0, np.int64(word)
    while state != NO_CONTEXT:
        low = np.int64(nodes[state].first)
        # Frequent words have low numbers, and word w is never after place w.
        size = min(nodes[state + 1].first - low, word + 1)
        while size > 1:
            half = size >> 1
            low += half * (words[np.uint64(low + half)] <= word)
            size -= half
        if size > 0 and words[low] == word:
            found = low
            break
        score += nodes[state].backoff
        state = nodes[state].link
    node = nodes[found]
    is_context = nodes[found + 1].first > node.first or node.backoff != 0
    return score + node.score, found if is_context else np.int64(node.link)


@kernel
def _link(words: np.ndarray, nodes: np.ndarray, start: int, end: int) -> None:
    for parent in range(start, end):
        for child in range(nodes[parent].first, nodes[parent + 1].first):
            nodes[child].link = advance(words, nodes, np.int64(nodes[parent].link), np.int64(words[child]))[1]


@kernel
def _score(words: np.ndarray, nodes: np.ndarray, tokens: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    for sentence in range(len(offsets) - 1):
        state = NO_CONTEXT
        for at in range(offsets[sentence], offsets[sentence + 1]):
            score, state = advance(words, nodes, np.int64(state), np.int64(tokens[at]))
            out[at] = 0 if tokens[at] == START else score
