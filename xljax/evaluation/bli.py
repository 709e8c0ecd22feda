"""Bilingual lexicon induction: how highly two mapped spaces rank a dictionary's translations."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from xljax.data.words import lower
from xljax.embeddings.dictionary import Dictionary, DictionaryLike
from xljax.embeddings.linear import product, unit
from xljax.embeddings.neighbours import crowding, in_blocks
from xljax.embeddings.transform import Transform
from xljax.embeddings.vectors import SEARCHED_WORDS, Vectors, require_same_width
from xljax.errors import InputError
from xljax.runtime.progress import log

_RETRIEVALS = ("csls", "cosine")
_WATCHED_WORDS = 50_000


def bli(
    source: Vectors, target: Vectors, dictionary: DictionaryLike, retrieval: str = "csls", most: int = SEARCHED_WORDS
) -> dict[str, Any]:
    """Precision and mean reciprocal rank, from 0 to 1, over the source words that have a known translation.

    A word is ranked by its best translation, except in `pair_mrr`, which counts every pair. With CSLS, the
    figures by cosine are under "cosine". Only the first `most` words of each side take part.
    """
    if retrieval not in _RETRIEVALS:
        raise InputError(f"retrieval must be one of {', '.join(_RETRIEVALS)}, not {retrieval!r}")
    require_same_width(source, target)
    source, target, dictionary = source.first(most), target.first(most), Dictionary.of(dictionary)
    words, translations = dictionary.rows(source, target).T
    penalties = {"cosine": None} | ({"csls": _penalty(source.matrix, target.matrix)} if retrieval == "csls" else {})
    figures = {
        name: _figures(words, np.asarray(ranks(source.matrix[words], target.matrix, translations, penalty)))
        for name, penalty in penalties.items()
    }
    covered = len(set(words))
    listed = len({lower(word) if (row := source.find(word)) is None else row for word, _ in dictionary.pairs})
    counts = {"coverage": covered / listed, "words": covered, "pairs": len(words), "skipped": dictionary.skipped}
    return figures.pop(retrieval) | counts | {"retrieval": retrieval} | figures


class BliWatcher:
    """Logs self-learning: its objective, and figures by cosine for each language that has a dictionary to the pivot."""

    def __init__(
        self,
        vectors: Mapping[str, Vectors],
        dictionaries: Mapping[str, Dictionary],
        write: Callable[[int, dict[str, float]], object] = lambda step, metrics: None,
    ) -> None:
        self._vectors, self._write, self._pivot = vectors, write, list(vectors)[-1]
        found = {
            name: dictionary.rows(vectors[name], vectors[self._pivot]) for name, dictionary in dictionaries.items()
        }
        self._pairs = {name: rows[rows[:, 1] < _WATCHED_WORDS] for name, rows in found.items()}

    def __call__(self, name: str, iteration: int, objective: float, own: Transform, pivots: Transform) -> None:
        metrics = {"objective": objective}
        if len(self._pairs.get(name, ())):
            words, translations = self._pairs[name].T
            queries = own(self._vectors[name].matrix[words])
            keys = pivots(self._vectors[self._pivot].matrix[:_WATCHED_WORDS])
            figures = _figures(words, np.asarray(ranks(queries, keys, translations)))
            metrics |= {key: figures[key] for key in ("p_at_1", "mrr")}
        log.info("Iteration %d: %s", iteration, ", ".join(f"{key} {value:.4f}" for key, value in metrics.items()))
        self._write(iteration, {f"{name}-{self._pivot}/{key}": value for key, value in metrics.items()})


@jax.jit
def ranks(
    queries: Float[Array, "n dim"], keys: Float[Array, "m dim"], right: Int[Array, " n"], penalty: Array | None = None
) -> Int[Array, " n"]:
    """The place, from 1, of each query's `right` key by its cosine less its penalty. Of equals, the earlier wins."""
    queries, keys = unit(queries), unit(keys)

    def place(block: Array, right: Array) -> Array:
        scores = product(block, keys.T) - (0 if penalty is None else penalty)
        # Taken from the very product that it is compared in, or rounding would break ties at random.
        bar = jnp.take_along_axis(scores, right[:, None], axis=1)
        earlier = jnp.arange(len(keys)) < right[:, None]
        return 1 + jnp.where(earlier, scores >= bar, scores > bar).sum(axis=1)

    return in_blocks(place, queries, right)


@jax.jit
def _penalty(x: Array, y: Array) -> Array:
    """Compiled apart from `ranks`, where XLA could round it in two ways, so that a key outranked itself."""
    return crowding(unit(y), unit(x)) / 2


def _figures(words: np.ndarray, places: np.ndarray) -> dict[str, float]:
    best = np.minimum.reduceat(places, np.flatnonzero(np.diff(words, prepend=-1)))
    precision = {f"p_at_{k}": float(np.mean(best <= k)) for k in (1, 5, 10)}
    return precision | {"mrr": float(np.mean(1 / best)), "pair_mrr": float(np.mean(1 / places))}
