"""The token store: sentences as one memory-mapped array, with offsets."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from xljax.runtime import hosts
from xljax.runtime.files import atomic, write_bytes

_TOKEN, _OFFSET = np.dtype("<i4"), np.dtype("<i8")


@dataclasses.dataclass(frozen=True, eq=False)
class TokenStore:
    tokens: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, sentences: Sequence[np.ndarray]) -> "TokenStore":
        """A store in memory."""
        return cls(np.concatenate([np.zeros(0, _TOKEN), *sentences]), np.cumsum([0, *map(len, sentences)]))

    @classmethod
    def cached(cls, path: Path, chunks: Iterable[Sequence[np.ndarray]]) -> "TokenStore":
        """The store at `path`, first written from `chunks` of sentences if it isn't there."""
        tokens, offsets = (path.with_name(path.name + suffix) for suffix in (".tokens", ".offsets"))
        if not (tokens.exists() and offsets.exists()):
            if hosts.is_first():
                _write(map(cls.of, chunks), tokens, offsets)
            hosts.send(path.parent, [tokens.name, offsets.name])
        # Plain views, since indexing an np.memmap is several times slower.
        return cls(np.asarray(np.memmap(tokens, _TOKEN, "r")), np.asarray(np.memmap(offsets, _OFFSET, "r")))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, line: int) -> np.ndarray:
        return self.tokens[self.offsets[line] : self.offsets[line + 1]]


def _write(chunks: Iterable[TokenStore], tokens: Path, offsets: Path) -> None:
    lengths = [np.zeros(1, _OFFSET)]
    with atomic(tokens) as scratch, scratch.open("wb") as file:
        for chunk in chunks:
            file.write(chunk.tokens.astype(_TOKEN).tobytes())
            lengths.append(chunk.lengths)
    write_bytes(offsets, np.concatenate(lengths).cumsum().astype(_OFFSET).tobytes())
