"""Bivec (Luong et al. 2015): a word predicts its own neighbours, and those of the word that it is aligned to.

That is skip-gram over both vocabularies, on each text twice: the second time, each word's translation stands in
for it as the centre.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from xljax.data.word_corpus import LINE_END, WordCorpus
from xljax.data.words import WordTokenizer
from xljax.embeddings import Vectors
from xljax.phrase.sentences import Sentences
from xljax.phrase.word_alignment import UNALIGNED, align
from xljax.training.word_vectors import SkipGramSettings, WordVectorTrainer

_WINDOW, _NEGATIVES = 10, 30


def bivec_trainer(
    texts: Sequence[Sentences], words: Sequence[Sequence[str]], rows: Sequence[np.ndarray], settings: SkipGramSettings
) -> WordVectorTrainer:
    """For two parallel `texts`. `rows` gives each side's word numbers a place in its `words`, or else one past them."""
    size = sum(map(len, words))
    # The languages' words alternate, so that the frequent ones still come first.
    order = np.argsort(np.concatenate([np.arange(len(side)) for side in words]), kind="stable")
    places = np.split(np.argsort(order).astype(np.int32), [len(words[0])])
    own = [np.append(places[at], np.int32(size))[rows[at][texts[at].tokens]] for at in range(2)]
    tokens, centres = [], []
    for at, (text, other) in enumerate(zip(texts, texts[::-1], strict=True)):
        partners = own[1 - at][other.offsets[:-1].repeat(text.lengths) + _filled(align(other, text), text)]
        for predictors in (own[at], np.where(partners < size, partners, own[at])):
            tokens.append(np.insert(own[at], text.offsets[1:], LINE_END))
            centres.append(np.insert(predictors, text.offsets[1:], LINE_END))
    named = [f"{at}:{word}" for at, side in enumerate(words) for word in side]
    counts = np.maximum(2 * np.bincount(np.concatenate(own), minlength=size)[:size], 1)
    corpus = WordCorpus([named[at] for at in order], counts, np.concatenate(tokens), WordTokenizer())
    settings = dataclasses.replace(settings, window=_WINDOW, negatives=_NEGATIVES, longest=0, min_count=1)
    return WordVectorTrainer(corpus, settings, "bivec", np.concatenate(centres))


def separated(vectors: Vectors, words: Sequence[Sequence[str]]) -> list[Vectors]:
    """Each side's own, from what the trainer made."""
    return [
        Vectors(list(side), vectors.matrix[[vectors.rows[f"{at}:{word}"] for word in side]])
        for at, side in enumerate(words)
    ]


def _filled(links: np.ndarray, text: Sentences) -> np.ndarray:
    """An unaligned word takes the link of the last aligned one before it, or else the first place."""
    is_known = (links != UNALIGNED) | (text.places() == 0)
    return np.maximum(links[np.maximum.accumulate(np.arange(len(links)) * is_known)], 0)
