"""Trained subword rows, kept beside a vector file so that words outside it get vectors too."""

import dataclasses
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors

from xljax.data.words import lower, normalise
from xljax.embeddings.subwords import ngram_buckets
from xljax.embeddings.vectors import Vectors
from xljax.errors import InputError
from xljax.runtime.files import write_arrays

_ARRAYS = ("buckets", "bucket_rows", "rows")


@dataclasses.dataclass(frozen=True, eq=False)
class SubwordTable:
    buckets: np.ndarray  # those that were trained, in order
    bucket_rows: np.ndarray
    rows: np.ndarray
    shortest: int
    longest: int
    language: str
    owner: str  # the `mark` of the vectors that were trained with it

    def compose(self, words: Sequence[str]) -> np.ndarray:
        """The mean of each word's n-grams. One that was never trained counts as zeros."""
        forms = [lower(normalise(word, self.language), self.language) for word in words]
        owners, buckets = ngram_buckets(forms, self.shortest, self.longest)
        known, rows = self.find(buckets)
        sums = np.zeros((len(words), self.rows.shape[1]), np.float32)
        np.add.at(sums, owners[known], rows)
        return sums / np.maximum(np.bincount(owners, minlength=len(words)), 1).astype(np.float32)[:, None]

    def find(self, buckets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of these buckets were trained, and their rows."""
        known = np.isin(buckets, self.buckets)
        return known, self.rows[self.bucket_rows[np.searchsorted(self.buckets, buckets[known])]]

    def save(self, path: Path) -> None:
        notes = {name: value for name, value in vars(self).items() if name not in _ARRAYS}
        write_arrays(path, {name: getattr(self, name) for name in _ARRAYS}, {"xljax": json.dumps(notes)})

    @classmethod
    def load(cls, path: Path) -> "SubwordTable":
        try:
            with safetensors.safe_open(path, "numpy") as file:
                return cls(**{name: file.get_tensor(name) for name in _ARRAYS}, **json.loads(file.metadata()["xljax"]))
        except (safetensors.SafetensorError, KeyError, TypeError) as error:
            raise InputError(f"{path} is not a whole subword table ({error}); copy it again, or remove it") from None

    @classmethod
    def beside(cls, path: Path, vectors: Vectors) -> "SubwordTable | None":
        """The table of the `vectors` that were read from `path`; None if there is none, or it is another's."""
        table = cls.load(table_path(path)) if table_path(path).exists() else None
        return table if table is not None and table.owner == mark(vectors) else None


def table_path(vector_path: Path) -> Path:
    """`en.subwords.safetensors` for `en.vec`."""
    return vector_path.with_name(vector_path.name.removesuffix(".gz").removesuffix(".vec") + ".subwords.safetensors")


def mark(vectors: Vectors) -> str:
    return hashlib.sha256(vectors.matrix[0].tobytes()).hexdigest()[:16]
