"""A choice that a word makes between a few labels, as its neighbours on either side sway it."""

from typing import NamedTuple

import numpy as np

_LEAST_SWAY = 0.02  # of a label's chance; a neighbour that changes less is forgotten
_BELIEF = 0.75  # the two neighbours often tell the same thing
_UNSEEN = 1e-4


class Habit(NamedTuple):
    usual: np.ndarray  # [word, label] the logarithm of its chance; a word that was never seen takes label 0
    contexts: np.ndarray  # a word, a neighbour and its side, in order
    sways: np.ndarray  # [context, label]

    @classmethod
    def learn(cls, tokens: np.ndarray, places: np.ndarray, labels: np.ndarray, shape: tuple[int, int]) -> "Habit":
        """From the labels of the tokens at `places`. `shape` is the count of words and of labels."""
        kinds = shape[1]
        counts = np.bincount(tokens[places] * kinds + labels, minlength=shape[0] * kinds).reshape(shape)
        usual = (counts + _UNSEEN) / (counts + _UNSEEN).sum(axis=1, keepdims=True)
        varies = (np.count_nonzero(counts, axis=1) > 1)[tokens[places]]
        keys, seen = np.unique(_contexts(tokens, places[varies]) * kinds + labels[varies], return_counts=True)
        contexts, rows = np.unique(keys // kinds, return_inverse=True)
        local, prior = usual[contexts >> 32], usual[contexts >> 32]
        local[rows, keys % kinds] += seen
        local /= local.sum(axis=1, keepdims=True)
        kept = np.abs(local - prior).max(axis=1) > _LEAST_SWAY
        return cls(np.log(usual).astype(np.float32), contexts[kept], np.log(local / prior)[kept].astype(np.float32))

    def __call__(self, tokens: np.ndarray, places: np.ndarray) -> np.ndarray:
        scores = self.usual[tokens[places]]
        for contexts in _contexts(tokens, places) if len(self.contexts) else ():
            rows = np.searchsorted(self.contexts, contexts) % len(self.contexts)
            scores += _BELIEF * self.sways[rows] * (self.contexts[rows] == contexts)[:, None]
        return scores.argmax(axis=1)


def _contexts(tokens: np.ndarray, places: np.ndarray) -> np.ndarray:
    words = tokens[places].astype(np.int64) << 32
    return np.stack([words | tokens[places - 1] << 1, words | tokens[places + 1] << 1 | 1])
