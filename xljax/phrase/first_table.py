"""The first phrase table, of single words, from vectors in one space (Lample et al. 2018)."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from xljax.embeddings.linear import product, unit
from xljax.embeddings.neighbours import in_blocks, nearest
from xljax.embeddings.vectors import Vectors
from xljax.phrase.sentences import UNKNOWN
from xljax.phrase.spelling import Spelling
from xljax.phrase.table import FEATURES, PhraseTable
from xljax.phrase.vocabulary import Vocabulary

Side = tuple[Vocabulary, Vectors]


def first_tables(
    first: Side, second: Side, *, words: int, candidates: int, sharpness: float, spelling: bool
) -> tuple[PhraseTable, PhraseTable]:
    """For both directions: p(t|s) is the softmax of `sharpness` times the cosine, over the most frequent `words`.

    With `spelling`, that is a feature too, and numbers are left to be copied: their vectors hardly differ.
    """
    numbers, matrices = zip(*(_rows(*side, words, spelling) for side in (first, second)), strict=True)
    found = [jax.device_get(_softmax(*matrices[::way], sharpness, candidates)) for way in (1, -1)]

    def table(own: int, other: int) -> PhraseTable:
        (logits, columns, totals), their_totals = found[own], found[other][2]
        sources, targets = numbers[own].repeat(columns.shape[1]), numbers[other][columns.ravel()]
        features = np.zeros((len(sources), len(FEATURES)), np.float32)
        features[:, FEATURES.index("phrase")] = (logits - totals[:, None]).ravel()
        features[:, FEATURES.index("inverse_phrase")] = (logits - their_totals[columns]).ravel()
        if spelling:
            likeness = Spelling((first, second)[own][0].words, (first, second)[other][0].words)
            features[:, FEATURES.index("spelling")] = likeness(sources, targets)
        return PhraseTable.of(sources[:, None], targets[:, None], features)

    return table(0, 1), table(1, 0)


def _rows(vocabulary: Vocabulary, vectors: Vectors, words: int, copies_numbers: bool) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the words that take part, in order, and their vectors."""
    numbers = vocabulary.numbers(vectors.words)
    numbers[[copies_numbers and word.isdigit() for word in vectors.words]] = UNKNOWN
    numbers, rows = np.unique(numbers, return_index=True)
    return numbers[numbers != UNKNOWN][:words], vectors.matrix[rows[numbers != UNKNOWN][:words]]


@functools.partial(jax.jit, static_argnames="top")
def _softmax(x: Array, y: Array, sharpness: float, top: int) -> tuple[Array, Array, Array]:
    """Each row's best logits, their columns, and the logarithm of its sum over all columns."""
    x, y = unit(x), unit(y)
    cosines, columns = nearest(x, y, top)

    def total(block: Array, best: Array) -> Array:
        return sharpness * best + jnp.log(jnp.exp(sharpness * (product(block, y.T) - best[:, None])).sum(axis=1))

    return sharpness * cosines, columns, in_blocks(total, x, cosines[:, 0])
