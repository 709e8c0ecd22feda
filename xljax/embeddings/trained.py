"""What skip-gram leaves: the vectors, and the tables from which more can be made or training can go on."""

import dataclasses
from pathlib import Path

import numpy as np
from jax.typing import ArrayLike
from safetensors.numpy import load_file

from xljax.embeddings.subword_table import SubwordTable, mark, table_path
from xljax.embeddings.subwords import SubwordLayout
from xljax.embeddings.vector_files import read_vectors, write_vectors
from xljax.embeddings.vectors import Vectors
from xljax.runtime.files import write_arrays


@dataclasses.dataclass(frozen=True, eq=False)
class TrainedVectors:
    vectors: Vectors
    subwords: SubwordTable
    contexts: np.ndarray

    @classmethod
    def of(
        cls, words: list[str], layout: SubwordLayout, rows: np.ndarray, contexts: np.ndarray, language: str
    ) -> "TrainedVectors":
        vectors = Vectors(words, layout.means(rows))
        used, places = np.unique(layout.bucket_rows, return_inverse=True)
        sizes = layout.shortest, layout.longest
        subwords = SubwordTable(layout.buckets, places.astype(np.int32), rows[used], *sizes, language, mark(vectors))
        return cls(vectors, subwords, contexts)

    def save(self, path: Path, *, for_warm_starts: bool = False) -> None:
        """The vector file goes last, so that where it exists the rest do."""
        self.subwords.save(table_path(path))
        if for_warm_starts:
            write_arrays(_contexts_path(path), {"contexts": self.contexts})
        write_vectors(path, self.vectors)

    @classmethod
    def load(cls, path: Path) -> "TrainedVectors":
        return cls(read_vectors(path), SubwordTable.load(table_path(path)), **load_file(_contexts_path(path)))

    def start_for(self, words: list[str], layout: SubwordLayout, fresh: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Subword rows and contexts for a new vocabulary, with which each known word is just as it is here."""
        rows, contexts = np.array(fresh), np.zeros((len(words), self.vectors.dim), np.float32)
        known, old_rows = self.subwords.find(layout.buckets)
        rows[layout.bucket_rows[known]] = old_rows
        here = [at for at, word in enumerate(words) if word in self.vectors.rows]
        there = [self.vectors.rows[words[at]] for at in here]
        contexts[here] = self.contexts[there]
        # A word's own row is in no other word, so it can make up any difference.
        own_shares = layout.shares[layout.rows == layout.own_rows.repeat(np.diff(layout.offsets))]
        rows[layout.own_rows[here]] += (self.vectors.matrix[there] - layout.means(rows)[here]) / own_shares[here, None]
        return rows, contexts

    def followed_by(self, parent: "TrainedVectors") -> "TrainedVectors":
        """With the words that only `parent` has."""
        rest = [row for row, word in enumerate(parent.vectors.words) if word not in self.vectors.rows]
        words = self.vectors.words + [parent.vectors.words[row] for row in rest]
        matrix = np.concatenate([self.vectors.matrix, parent.vectors.matrix[rest]])
        contexts = np.concatenate([self.contexts, parent.contexts[rest]])
        return TrainedVectors(Vectors(words, matrix), self.subwords, contexts)


def _contexts_path(path: Path) -> Path:
    return path.with_suffix(".contexts.safetensors")
