"""Several languages' vectors in one space: its folder, and finding translations in it."""

import dataclasses
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array
from safetensors.numpy import load_file

from xljax.data import languages
from xljax.data.ragged import padded
from xljax.embeddings.linear import unit
from xljax.embeddings.neighbours import Neighbours, crowding, csls, nearest
from xljax.embeddings.subword_table import SubwordTable, table_path
from xljax.embeddings.transform import Transform
from xljax.embeddings.vector_files import read_vectors, write_vectors
from xljax.embeddings.vectors import SEARCHED_WORDS, Vectors
from xljax.errors import InputError
from xljax.runtime.files import PathLike, read_json, user_path, write_arrays, write_bytes, write_json
from xljax.runtime.remote import input_path

FORMAT = 1
DICTIONARY_WORDS = 50_000
MAX_TOP = 10_000
_CARD, _TRANSFORMS = "mapping.json", "transforms.safetensors"
_SHORTLIST = 100


class Translation(NamedTuple):
    word: str
    score: float  # CSLS


@dataclasses.dataclass(frozen=True, eq=False)
class SharedSpace:
    vectors: dict[str, Vectors]  # mapped, by language; the last is the pivot
    transforms: dict[str, Transform]
    subwords: dict[str, SubwordTable]  # not mapped
    alignments: dict[str, dict[str, Any]]  # how each other language met the pivot

    @property
    def pivot(self) -> str:
        return list(self.vectors)[-1]

    def is_aligned(self, *names: str) -> bool:
        """Whether these languages, or else all, passed the unsupervised check."""
        return all(self.alignments[name]["aligned"] for name in names or self.vectors if name != self.pivot)

    def transform(self, rows: np.ndarray, language: str) -> np.ndarray:
        """Maps new vectors of the same original space as the language's."""
        transform, rows = self.transforms[self._named(language)], np.asarray(rows, np.float32)
        if rows.shape[-1:] != transform.mean.shape:
            raise InputError(f"the vectors' shape is {rows.shape}, but rows of {len(transform.mean)} were mapped")
        return transform(rows.reshape(-1, rows.shape[-1])).reshape(rows.shape)

    def embed(self, words: Sequence[str], language: str) -> np.ndarray:
        """Each word's mapped vector: its own, or else that of its subwords, or else zeros."""
        language = self._named(language)
        vectors = self.vectors[language]
        rows = [vectors.find(word) for word in words]
        found, unseen = vectors.matrix[[row or 0 for row in rows]], [at for at, row in enumerate(rows) if row is None]
        found[unseen] = 0
        if unseen and language in self.subwords:
            found[unseen] = self.transform(self.subwords[language].compose([words[at] for at in unseen]), language)
        return found

    def lookup(
        self, words: Sequence[str], *, source: str | None = None, to: str | None = None, top: int = 5
    ) -> list[list[Translation]]:
        """Each word's nearest translations, the best first; none for a word that has no vector."""
        if isinstance(words, str):
            raise TypeError("lookup takes a list of words")
        require_top(top)
        source, to = self._direction(source, to)
        if not words:
            return []
        queries, targets = self.embed(words, source), self.vectors[to]
        x, y = self.vectors[source].matrix[:SEARCHED_WORDS], targets.matrix[:SEARCHED_WORDS]
        # Few sizes, so that few programs are compiled.
        scores, rows = jax.device_get(_search(padded(queries, 1 << (len(words) - 1).bit_length()), x, y, top))
        return [
            [Translation(targets.words[row], float(score)) for row, score in zip(rows[at], scores[at], strict=True)]
            if query.any()
            else []
            for at, query in enumerate(queries)
        ]

    def dictionary(self, source: str | None = None, to: str | None = None) -> Iterator[tuple[str, str, float]]:
        """Each frequent word, its best translation and their CSLS."""
        left, right = (self.vectors[name] for name in self._direction(source, to))
        scores, rows = jax.device_get(csls(left.matrix[:DICTIONARY_WORDS], right.matrix[:DICTIONARY_WORDS]))
        return zip(left.words, (right.words[row] for row in rows[:, 0]), scores[:, 0].tolist(), strict=False)

    def save(self, folder: PathLike) -> None:
        folder = user_path(folder)
        # The card goes first and comes last, so that a folder that has one is whole.
        (folder / _CARD).unlink(missing_ok=True)
        for name, vectors in self.vectors.items():
            write_vectors(folder / f"{name}.vec", vectors)
            if name in self.subwords:
                self.subwords[name].save(table_path(folder / f"{name}.vec"))
        for name in self.alignments:
            lines = (f"{word}\t{translation}\t{score:.4f}\n" for word, translation, score in self.dictionary(name))
            text = "".join(line for line in lines if line.count("\t") == 2)
            write_bytes(folder / _dictionary_file(name, self.pivot), text.encode())
        arrays = {f"{name}.{part}": array for name, t in self.transforms.items() for part, array in t._asdict().items()}
        write_arrays(folder / _TRANSFORMS, arrays)
        card = {"languages": list(self.vectors), "subwords": list(self.subwords), "alignments": self.alignments}
        write_json(folder / _CARD, {"format": FORMAT} | card)

    @staticmethod
    def is_saved(folder: PathLike) -> bool:
        return (user_path(folder) / _CARD).is_file()

    @classmethod
    def load(cls, folder: PathLike, words: int | None = None) -> "SharedSpace":
        """From the folder that `xljax map` wrote, or a run folder. `words` reads only the most frequent."""
        given = input_path(folder, deep=True)
        folder = given if cls.is_saved(given) else given / "vectors"
        if not cls.is_saved(folder):
            raise InputError(f"{given} has no mapped vectors; give the folder of an `xljax map` or a mapping run")
        card, arrays = read_json(folder / _CARD), load_file(folder / _TRANSFORMS)
        if card["format"] > FORMAT:
            raise InputError(
                f"{folder} has format {card['format']}, and this xljax reads up to {FORMAT}; upgrade xljax"
            )
        return cls(
            {name: read_vectors(folder / f"{name}.vec", words) for name in card["languages"]},
            {name: Transform(arrays[f"{name}.mean"], arrays[f"{name}.matrix"]) for name in card["languages"]},
            {name: SubwordTable.load(table_path(folder / f"{name}.vec")) for name in card["subwords"]},
            card["alignments"],
        )

    def _named(self, language: str) -> str:
        if (name := language if language in self.vectors else languages.find(language, self.vectors)) is None:
            raise InputError(f"the space has no language {language!r}; it has {', '.join(self.vectors)}")
        return name

    def _direction(self, source: str | None, to: str | None) -> tuple[str, str]:
        """Unless they are given, from the first language to the last."""
        source, to = source and self._named(source), to and self._named(to)
        source = source or next(name for name in self.vectors if name != to)
        return source, to or next(name for name in reversed(self.vectors) if name != source)


def require_top(top: int) -> None:
    if not 1 <= top <= MAX_TOP:
        raise InputError(f"top must be from 1 to {MAX_TOP:,}, not {top}")


def require_writable(folder: PathLike, names: Iterable[str], inputs: Iterable[PathLike]) -> None:
    """Refuses a folder where saving these languages would fail, or would replace one of `inputs`."""
    folder, names = user_path(folder), list(names)
    existing = next(place for place in (folder, *folder.parents) if place.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{existing} is not a folder that can be written to; name the output folder last")
    written = {folder / file for name in names for file in (f"{name}.vec", _dictionary_file(name, names[-1]))}
    if lost := written & set(map(user_path, inputs)):
        raise InputError(f"{min(lost)} is an input and would be replaced; give another output folder")


def _dictionary_file(name: str, pivot: str) -> str:
    return f"dictionary.{name}-{pivot}.txt"


@jax.jit(static_argnames="top")
def _search(queries: Array, x: Array, y: Array, top: int) -> Neighbours:
    """CSLS. For a few queries, only their nearest by cosine need their neighbourhoods measured."""
    queries, x, y = unit(queries), unit(x), unit(y)
    shortlist = max(_SHORTLIST, top)
    if len(queries) * shortlist < len(y):
        cosines, candidates = nearest(queries, y, shortlist)
        penalties = crowding(y[candidates.ravel()], x).reshape(candidates.shape) / 2
        scores, places = jax.lax.top_k(cosines - penalties, top)
        rows = jax.numpy.take_along_axis(candidates, places, axis=1)
    else:
        scores, rows = nearest(queries, y, top, crowding(y, x) / 2)
    return Neighbours(2 * scores - crowding(queries, y)[:, None], rows)
