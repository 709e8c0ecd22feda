"""Draws mapped vectors towards their likely translations, which no linear map can do word by word."""

import jax
import numpy as np
from scipy import sparse
from scipy.special import softmax

from xljax.embeddings.neighbours import csls
from xljax.embeddings.shared_space import DICTIONARY_WORDS
from xljax.embeddings.vectors import Vectors
from xljax.phrase.lexicon import Lexicon
from xljax.phrase.spelling import Spelling

_NEIGHBOURS, _SHARPNESS, _SPELLING = 10, 10.0, 8.0

Shares = tuple[np.ndarray, np.ndarray, np.ndarray]  # source rows, target rows, and each pair's share of its source


def drawn(source: Vectors, target: Vectors, lexicon: Lexicon, pull: float) -> Vectors:
    """Each vector moves by `pull` of its length towards the words that it is aligned to, and as far again towards
    those of its nearest that are spelt most like it."""
    found = _aligned(source, target, lexicon), _alike(source.first(DICTIONARY_WORDS), target.first(DICTIONARY_WORDS))
    rows, columns, shares = map(np.concatenate, zip(*found, strict=True))
    lengths = [np.maximum(np.linalg.norm(side.matrix, axis=1), 1e-30) for side in (source, target)]
    weights = (pull * shares * lengths[0][rows] / lengths[1][columns]).astype(np.float32)
    moves = sparse.csr_array((weights, (rows, columns)), shape=(len(source), len(target))) @ target.matrix
    return Vectors(source.words, source.matrix + moves)


def _aligned(source: Vectors, target: Vectors, lexicon: Lexicon) -> Shares:
    rows, columns = (
        np.array([vectors.rows.get(word, -1) for word in words])[numbers]
        for vectors, words, numbers in zip((source, target), lexicon.words, lexicon.pairs.T, strict=True)
    )
    known = np.minimum(rows, columns) >= 0
    return rows[known], columns[known], lexicon.shares()[known]


def _alike(source: Vectors, target: Vectors) -> Shares:
    scores, columns = jax.device_get(csls(source.matrix, target.matrix, top=_NEIGHBOURS))
    rows = np.arange(len(source)).repeat(columns.shape[1])
    likeness = Spelling(source.words, target.words)(rows, columns.ravel()).reshape(columns.shape)
    return rows, columns.ravel(), softmax(_SHARPNESS * scores + _SPELLING * likeness, axis=1).ravel()
