"""Word vectors from co-occurrence counts, for text too small for skip-gram's vectors to align (after Wang 2023).

A word is described by how much more often than chance it is near each frequent word, and in one sentence with it.
Pairing the frequent words makes two languages' descriptions comparable, and those give better pairs in turn.
"""

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse
from jaxtyping import Array, Bool, Float, Int

from xljax.embeddings.linear import product, unit
from xljax.embeddings.neighbours import NEIGHBOURHOOD
from xljax.embeddings.vectors import Vectors
from xljax.phrase.sentences import SYMBOLS, Sentences
from xljax.phrase.spelling import Spelling
from xljax.phrase.vocabulary import Vocabulary

_WORDS, _CONTEXTS, _LEAST_COUNT, _MOST_SENTENCES = 10_000, 2000, 3, 200_000
_WINDOW, _NEAR_WEIGHT = 3, 0.6
_SPELLING_WEIGHT, _RARITY_WEIGHT = 0.2, 0.02
_ITERATIONS, _FIRST_WORDS, _GROWTH = 16, 100, 1.3
_LIKE_RARITY = 1.5  # in nats; words spelt alike are the first pairs if they are about as common

Profiles = Float[Array, "2 words contexts"]


def counted_vectors(*sides: tuple[Vocabulary, Sentences]) -> list[Vectors]:
    """Of two languages, in one space."""
    words, rarities, profiles = zip(*(_described(*side) for side in sides), strict=True)
    n = min(_CONTEXTS, *map(len, words))
    alike = Spelling(*(side[:n] for side in words)).table()
    gaps = np.abs(rarities[0][:n, None] - rarities[1][:n])
    prior, seeds = _SPELLING_WEIGHT * alike**2 - _RARITY_WEIGHT * gaps, np.isclose(alike, 1) & (gaps < _LIKE_RARITY)
    found = _aligned(profiles[0][..., :n], profiles[1][..., :n], prior, seeds.argmax(axis=1), seeds.any(axis=1))
    return [Vectors(side, np.asarray(matrix)) for side, matrix in zip(words, found, strict=True)]


def _described(vocabulary: Vocabulary, text: Sentences) -> tuple[list[str], np.ndarray, Profiles]:
    text = text.sample(_MOST_SENTENCES, 0)
    counts = np.bincount(text.tokens, minlength=len(vocabulary))[len(SYMBOLS) :]
    size = int(np.clip(np.count_nonzero(counts >= _LEAST_COUNT), min(2, len(counts)), _WORDS))
    places = np.flatnonzero((text.tokens >= len(SYMBOLS)) & (text.tokens < len(SYMBOLS) + size))
    words, lines = text.tokens[places] - len(SYMBOLS), np.arange(len(text)).repeat(text.lengths)[places]

    def table(rows: np.ndarray, height: int) -> scipy.sparse.csr_array:
        return scipy.sparse.csr_array((np.ones(len(rows), np.float32), (rows, words)), (height, size))

    # Gaps between sentences keep a window within its own.
    columns = places + _WINDOW * (lines + 1)
    height = columns[-1] + _WINDOW + 1
    around = sum(table(columns + shift, height) for shift in range(-_WINDOW, _WINDOW + 1) if shift)
    bags = table(lines, len(text))
    together = bags.T @ bags - scipy.sparse.diags_array(bags.sum(axis=0))
    profiles = [_surprise(found) for found in (table(columns, height).T @ around, together)]
    rarity = -np.log((counts[:size] + 1) / len(text.tokens), dtype=np.float32)
    return vocabulary.words[len(SYMBOLS) :][:size], rarity, jnp.stack(profiles)


def _surprise(counts: scipy.sparse.sparray) -> Array:
    totals = jnp.asarray(counts.sum(axis=1))
    by_chance = totals[:, None] * totals[:_CONTEXTS] / jnp.maximum(totals.sum(), 1)
    return jnp.log((counts.tocsc()[:, :_CONTEXTS].toarray() + 1) / (by_chance + 1))


@jax.jit
def _aligned(
    x: Profiles, y: Profiles, prior: Float[Array, "n n"], partners: Int[Array, " n"], paired: Bool[Array, " n"]
) -> tuple[Array, Array]:
    n = len(prior)

    def vectors(words: int | None, partners: Array, paired: Array) -> tuple[Array, Array]:
        def joined(profiles: Profiles) -> Array:
            near, together = unit(profiles * paired)
            return unit(jnp.hstack([_NEAR_WEIGHT * near, together]))

        return joined(x[:, :words]), joined(y[:, :words, partners])

    def pair(iteration: Array, pairs: tuple[Array, Array]) -> tuple[Array, Array]:
        left, right = vectors(n, *pairs)
        # The commonest words are the surest, so they go first.
        takes_part = jnp.arange(n) < _FIRST_WORDS * _GROWTH**iteration
        scores = jnp.where(takes_part[:, None] & takes_part, product(left, right.T) + prior, -1)
        rows, columns = (jax.lax.top_k(s, min(NEIGHBOURHOOD, n))[0].mean(axis=1) for s in (scores, scores.T))
        csls = jnp.where(takes_part[:, None] & takes_part, 2 * scores - rows[:, None] - columns, -jnp.inf)
        partners = csls.argmax(axis=1)
        return partners, takes_part & (csls.argmax(axis=0)[partners] == jnp.arange(n))

    return vectors(None, *jax.lax.fori_loop(0, _ITERATIONS, pair, (partners, paired)))
