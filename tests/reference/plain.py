"""The definitions, in slow and plain NumPy."""

import numpy as np


def unit(x):
    return x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), 1e-30)


def normalised(x):
    return unit(unit(x) - unit(x).mean(axis=0))


def csls_matrix(x, y, k=10):
    cosines = unit(x.astype(float)) @ unit(y.astype(float)).T
    rows, columns = np.sort(cosines, axis=1)[:, -k:].mean(axis=1), np.sort(cosines, axis=0)[-k:].mean(axis=0)
    return 2 * cosines - rows[:, None] - columns


def fasttext_bucket(ngram):
    value = 2166136261
    for byte in ngram.encode():
        value = (value ^ (byte if byte < 128 else byte + 0xFFFFFF00)) * 16777619 % 2**32
    return value % 2_000_000


def ngrams(word, shortest=3, longest=6):
    marked = f"<{word}>"
    found = [(at, marked[at : at + n]) for n in range(shortest, longest + 1) for at in range(len(marked) - n + 1)]
    return [ngram for at, ngram in found if len(ngram) > 1 or 0 < at < len(marked) - 1]


def rotation(rng, dim):
    return np.linalg.qr(rng.normal(size=(dim, dim)))[0]


def clustered(rng, words, dim):
    """Like word vectors: uneven clusters, and variances that fall from axis to axis."""
    centres = rng.normal(size=(max(2, words // 25), dim))
    points = centres[rng.zipf(1.3, words) % len(centres)] + 0.8 * rng.normal(size=(words, dim))
    return (points / np.arange(1, dim + 1) ** 0.3).astype(np.float32)


def noisy_copy(rng, x, noise):
    """`x` turned, blurred and loosely shuffled; and the row to which each of its rows went."""
    order = np.argsort(np.arange(len(x)) * rng.lognormal(0, 0.3, len(x)))
    blurred = x + noise * x.std(axis=0) * rng.normal(size=x.shape)
    return (blurred @ rotation(rng, x.shape[1]))[order].astype(np.float32), order.argsort()
