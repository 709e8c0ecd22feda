"""The translations that some sentences can use, and how they rank under a set of weights."""

import dataclasses
from typing import NamedTuple

import numpy as np

from xljax.phrase.language_model import LanguageModel
from xljax.phrase.sentences import Sentences, offsets_of
from xljax.phrase.table import FEATURES, NONE, PhraseTable
from xljax.runtime.kernels import kernel

COPY_SCORE = -100.0  # as in Moses, so that any phrase that covers a word is preferred to copying it

# Context usually makes a phrase likelier than it is alone. The search hopes for this share of its words' costs.
_FIRST_WORD_HOPE, _LATER_WORD_HOPE = 0.6, 0.75
# `score` lacks the language model, `hope` adds what is hoped of that, and `later` is the part after the first word.
OPTION = np.dtype([("score", "f4"), ("hope", "f4"), ("later", "f4"), ("estimate", "f4"), ("row", "i4"), ("word", "i4")])


class Weights(NamedTuple):
    """The defaults are Moses'. As there, the features `distortion` and `word_penalty` are negative counts."""

    inverse_phrase: float = 0.2
    inverse_lexical: float = 0.2
    phrase: float = 0.2
    lexical: float = 0.2
    spelling: float = 0.0
    rarity: float = 0.0
    language_model: float = 0.5
    distortion: float = 0.3
    word_penalty: float = -1.0
    phrase_penalty: float = 0.2


@dataclasses.dataclass(frozen=True, eq=False)
class Candidates:
    """All that does not depend on the weights. A word with no translation of its own is a phrase that copies it."""

    text: Sentences
    phrases: np.ndarray  # [token, length - 1] the phrase that starts there, or NONE
    offsets: np.ndarray  # where each phrase's rows start
    targets: Sentences  # a row for each translation, the copies last
    features: np.ndarray  # [row, feature] for all but the copies
    alone: np.ndarray  # the language model's score of each target word, with no context before its phrase

    @classmethod
    def of(cls, text: Sentences, copies: np.ndarray, table: PhraseTable, model: LanguageModel) -> "Candidates":
        """`copies` has the target's number for the spelling of each token."""
        phrases = table.find(text)
        lacking, found = phrases[:, 0] == NONE, phrases != NONE
        used, phrases[found] = np.unique(phrases[found], return_inverse=True)
        copied, places = np.unique(copies[lacking], return_inverse=True)
        phrases[lacking, 0] = len(used) + places
        rows, counts = table.rows(used)
        padded, ones = table.targets[rows], np.ones(len(copied), int)
        is_word = padded != NONE
        targets = Sentences(np.append(padded[is_word], copied), offsets_of(np.append(is_word.sum(axis=1), ones)))
        offsets = offsets_of(np.append(counts, ones))
        return cls(text, phrases, offsets, targets, table.features[rows], model.scores(targets))

    def ranked(self, weights: Weights, limit: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each phrase's `limit` best options, the most hopeful first; where they start; and its best estimate."""
        offsets = offsets_of(np.minimum(np.diff(self.offsets), limit))
        options, best = np.empty(offsets[-1], OPTION), np.empty(len(offsets) - 1)
        rows = self.offsets, self.targets.tokens, self.targets.offsets, self.features, self.alone
        penalties = map(float, (weights.language_model, weights.word_penalty, weights.phrase_penalty))
        _rank(*rows, np.array(weights[: len(FEATURES)], float), *penalties, options, offsets, best)
        return options, offsets, best


@kernel
def _rank(
    row_offsets: np.ndarray,
    words: np.ndarray,
    word_offsets: np.ndarray,
    features: np.ndarray,
    alone: np.ndarray,
    weights: np.ndarray,
    fluency: float,
    word_penalty: float,
    phrase_penalty: float,
    options: np.ndarray,
    offsets: np.ndarray,
    best: np.ndarray,
) -> None:
    for phrase in range(len(best)):
        kept, size = options[offsets[phrase] : offsets[phrase + 1]], 0
        best[phrase] = worst = -np.inf
        for row in range(row_offsets[phrase], row_offsets[phrase + 1]):
            start, end = word_offsets[row], word_offsets[row + 1]
            score = phrase_penalty - word_penalty * (end - start) + (0 if row < len(features) else COPY_SCORE)
            for feature in range(len(weights) if row < len(features) else 0):
                score += weights[feature] * features[row, feature]
            first, later = fluency * alone[start], 0.0
            for at in range(start + 1, end):
                later += fluency * alone[at]
            estimate = score + first + later
            best[phrase] = max(best[phrase], estimate)
            if size < len(kept):
                place = size
                size += 1
            elif estimate > worst:
                place = size - 1
                while kept[place].estimate > worst:
                    place -= 1
                for at in range(place, size - 1):
                    kept[at] = kept[at + 1]
                place = size - 1
            else:
                continue
            hope = score + _FIRST_WORD_HOPE * first + _LATER_WORD_HOPE * later
            while place > 0 and kept[place - 1].hope < hope:
                kept[place] = kept[place - 1]
                place -= 1
            option = kept[place]
            option.score, option.hope, option.later = score, hope, _LATER_WORD_HOPE * later
            option.estimate, option.row, option.word = estimate, row, words[start]
            if size == len(kept):
                worst = np.inf
                for other in kept:
                    worst = min(worst, other.estimate)
