"""One set of links from the word alignments of both directions, by grow-diag-final-and (Koehn et al. 2005)."""

import dataclasses

import numpy as np

from xljax.phrase.sentences import Sentences
from xljax.phrase.word_alignment import UNALIGNED, align
from xljax.runtime.kernels import inlined, kernel


@dataclasses.dataclass(frozen=True, eq=False)
class AlignedText:
    source: Sentences
    target: Sentences
    # [link, 2]: a source token and a target token, counted through the whole text, sentence by sentence
    links: np.ndarray

    @classmethod
    def of(cls, source: Sentences, target: Sentences) -> "AlignedText":
        return cls.symmetrised(source, target, align(source, target), align(target, source))

    @classmethod
    def symmetrised(
        cls, source: Sentences, target: Sentences, forward: np.ndarray, backward: np.ndarray
    ) -> "AlignedText":
        """`forward` has a place in the source for each target token, and `backward` the reverse."""
        longest = max(source.lengths.max(initial=0), target.lengths.max(initial=0))
        links = np.empty((len(forward) + len(backward), 2), np.int32)
        grid, linked = np.zeros((longest + 2, longest + 2), bool), np.zeros((2, longest), bool)
        waiting = np.empty(2 * longest, int)
        size = _grow(source.offsets, target.offsets, forward, backward, grid, linked, waiting, links)
        return cls(source, target, links[:size].copy())

    def reversed(self) -> "AlignedText":
        return AlignedText(self.target, self.source, self.links[:, ::-1])

    def word_by_word(self) -> "AlignedText":
        """Each link as a pair of sentences of one word."""
        places = np.arange(len(self.links) + 1)
        source, target = (
            Sentences(side.tokens[own], places)
            for side, own in zip((self.source, self.target), self.links.T, strict=True)
        )
        return AlignedText(source, target, np.stack([places[:-1]] * 2, axis=1, dtype=np.int32))

    def word_pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct linked words as [pair, 2], in order; each link's pair; and each pair's count."""
        keys = self.source.tokens[self.links[:, 0]].astype(np.int64) << 32 | self.target.tokens[self.links[:, 1]]
        keys, pairs, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return np.stack([keys >> 32, keys & 0xFFFFFFFF], axis=1), pairs, counts


@inlined
def _add(i: int, j: int, grid: np.ndarray, linked: np.ndarray, links: np.ndarray, size: int) -> int:
    grid[i + 1, j + 1] = linked[0, i] = linked[1, j] = True
    links[size, 0], links[size, 1] = i, j
    return size + 1


@inlined
def _touches(i: int, j: int, grid: np.ndarray) -> bool:
    found = False
    for row in range(i, i + 3):
        for column in range(j, j + 3):
            found |= grid[row, column]
    return found


@kernel
def _grow(
    source_offsets: np.ndarray,
    target_offsets: np.ndarray,
    all_forward: np.ndarray,
    all_backward: np.ndarray,
    grid: np.ndarray,
    linked: np.ndarray,
    waiting: np.ndarray,
    links: np.ndarray,
) -> int:
    size = 0
    for sentence in range(len(source_offsets) - 1):
        forward = all_forward[target_offsets[sentence] : target_offsets[sentence + 1]]
        backward = all_backward[source_offsets[sentence] : source_offsets[sentence + 1]]
        first, count = size, 0
        # Links of one direction alone wait, in the order of their places.
        for at in range(len(forward) + len(backward)):
            is_forward = at < len(forward)
            i = np.int64(forward[at] if is_forward else at - len(forward))
            j = np.int64(at if is_forward else backward[i])
            if i == UNALIGNED or j == UNALIGNED:
                continue
            if forward[j] != i or backward[i] != j:
                place = count
                while place > 0 and waiting[place - 1] > i << 16 | j:
                    waiting[place] = waiting[place - 1]
                    place -= 1
                waiting[place] = i << 16 | j
                count += 1
            elif is_forward:
                size = _add(i, j, grid, linked, links, size)
        before = -1
        while before < size:
            before = size
            for link in waiting[:count]:
                i, j = link >> 16, link & 0xFFFF
                if not (linked[0, i] and linked[1, j]) and _touches(i, j, grid):
                    size = _add(i, j, grid, linked, links, size)
        for takes_forward in (True, False):
            for link in waiting[:count]:
                i, j = link >> 16, link & 0xFFFF
                if (forward[j] == i) == takes_forward and not (linked[0, i] or linked[1, j]):
                    size = _add(i, j, grid, linked, links, size)
        for at in range(first, size):
            i, j = links[at, 0], links[at, 1]
            grid[i + 1, j + 1] = linked[0, i] = linked[1, j] = False
            links[at, 0], links[at, 1] = source_offsets[sentence] + i, target_offsets[sentence] + j
    return size
