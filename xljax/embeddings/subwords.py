"""Character n-grams, hashed as in fastText (Bojanowski et al. 2017), and the table rows that they share."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from xljax.data.ragged import spans

BUCKETS = 2_000_000
_FNV_OFFSET, _FNV_PRIME = np.uint32(2166136261), np.uint32(16777619)
_LONGEST_WORD = 100  # characters; what follows has no n-grams, so that one blob of text can't swamp a batch


def ngram_buckets(words: Sequence[str], shortest: int = 3, longest: int = 6) -> tuple[np.ndarray, np.ndarray]:
    """For every n-gram of every `<word>`: the word's place, and the n-gram's bucket."""
    marked = [f"<{word[:_LONGEST_WORD]}>" for word in words]
    raw = np.frombuffer("".join(marked).encode(errors="surrogatepass"), np.int8)
    bounds = np.append(np.flatnonzero(raw >= -64), len(raw))  # of characters: lower bytes continue one
    lengths = np.array([len(word) for word in marked], np.int64)
    owner = np.arange(len(words), dtype=np.int32).repeat(lengths)
    room = lengths.cumsum()[owner] - np.arange(len(owner))
    starts, hashes = np.arange(len(owner)), np.full(len(owner), _FNV_OFFSET)
    owners, buckets = [owner[:0]], [hashes[:0]]
    for n in range(1, longest + 1):
        fits = room[starts] >= n
        starts, hashes = starts[fits], hashes[fits]
        at, end = bounds[starts + n - 1], bounds[starts + n]
        while (unread := at < end).any():
            # fastText's bytes are signed, so those past ASCII carry their sign into all 32 bits.
            hashes = np.where(unread, (hashes ^ raw.take(at, mode="clip").astype(np.uint32)) * _FNV_PRIME, hashes)
            at = at + 1
        if n >= shortest:
            # A lone "<" or ">" is no n-gram.
            real = (n > 1) | ((room[starts] > 1) & (room[starts] < lengths[owner[starts]]))
            owners.append(owner[starts[real]])
            buckets.append(hashes[real] % BUCKETS)
    return np.concatenate(owners), np.concatenate(buckets).astype(np.int32)


@dataclasses.dataclass(frozen=True, eq=False)
class SubwordLayout:
    """Which rows of a table each word is the mean of.

    Parts of words that occur in just the same words get just the same gradients, so they share a row. An
    n-gram that only one word has is thus that word's own row. The table is many times smaller for it.
    """

    offsets: np.ndarray  # word w has entries offsets[w] to offsets[w + 1]
    rows: np.ndarray  # for each entry
    shares: np.ndarray  # for each entry, its part in the mean
    buckets: np.ndarray  # those that occur, in order
    bucket_rows: np.ndarray
    own_rows: np.ndarray  # for each word, the row that no other has
    shortest: int
    longest: int

    @classmethod
    def of(cls, words: Sequence[str], shortest: int = 3, longest: int = 6) -> "SubwordLayout":
        owners, buckets = ngram_buckets(words, shortest, longest)
        buckets, parts = np.unique(buckets, return_inverse=True)
        owners = np.concatenate([np.arange(len(words)), owners])
        parts = np.concatenate([np.arange(len(words)), len(words) + parts])
        # The sum of random tags names a set of words.
        tags = np.random.default_rng(0).integers(2**64, size=len(words), dtype=np.uint64)
        signatures = np.zeros(len(words) + len(buckets), np.uint64)
        np.add.at(signatures, parts, tags[owners])
        part_rows = np.unique(signatures, return_inverse=True)[1]
        # Rows go in the order of their most frequent word, which keeps the busy ones together in memory.
        earliest = np.full(part_rows.max() + 1, len(words))
        np.minimum.at(earliest, part_rows[parts], owners)
        part_rows = earliest.argsort(kind="stable").argsort()[part_rows]
        entries, repeats = np.unique(owners << 32 | part_rows[parts], return_counts=True)
        return cls(
            offsets=np.searchsorted(entries >> 32, np.arange(len(words) + 1)),
            rows=entries.astype(np.int32),
            shares=(repeats / np.bincount(owners)[entries >> 32]).astype(np.float32),
            buckets=buckets,
            bucket_rows=part_rows[len(words) :].astype(np.int32),
            own_rows=part_rows[: len(words)],
            shortest=shortest,
            longest=longest,
        )

    @property
    def size(self) -> int:
        return int(self.rows.max()) + 1

    def entries(self, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The entries of these words, and how many each has."""
        lengths = self.offsets[words + 1] - self.offsets[words]
        return spans(self.offsets[words], lengths), lengths

    def means(self, table: np.ndarray) -> np.ndarray:
        """Every word's vector."""
        from scipy.sparse import csr_array

        return csr_array((self.shares, self.rows, self.offsets)) @ table
