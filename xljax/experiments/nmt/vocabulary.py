"""A run's tokenizer, and the pieces that each target language is written with."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
from ml_collections import ConfigDict

from xljax.data.corpus import Text
from xljax.data.symbols import UNK
from xljax.data.text import chunked
from xljax.data.tokenizer import Tokenizer
from xljax.experiments.nmt import sizing
from xljax.experiments.sources import Sources
from xljax.serving.saved_model import SavedModel

CHUNK = 20_000
_SAMPLE_LINES = 60_000


def learn_tokenizer(config: ConfigDict, sources: Sources, parent: SavedModel | None) -> Tokenizer:
    """Pieces that targets use come first, so that the output layer can leave out the rest."""
    # A machine's translations have nothing to add, so a run that has only those learns from its real text.
    parts = sources.mono if sources.round_trip else sources.train
    texts = {text: part.chosen & part.filled for part in parts for text in (part.source, part.target)}
    lines = sum(int(chosen.sum()) for chosen in texts.values())
    stride = -(-lines // _SAMPLE_LINES)
    sample = [line for text, chosen in texts.items() for line in _every(text, chosen, stride)]
    if config.data.vocabulary is None:
        config.data.vocabulary = sizing.vocabulary(config, stride * sum(map(len, sample)))
    tokenizer = Tokenizer.train(sample, config.data.vocabulary, {part.direction.target for part in sources.train})
    if parent is not None:
        tokenizer = parent.subwords.extended(tokenizer)
    return tokenizer.leading_with(set().union(*_written(tokenizer, sources, parent).values()))


def allowed_outputs(tokenizer: Tokenizer, sources: Sources, parent: SavedModel | None) -> dict[str, np.ndarray]:
    masks = {
        language: np.array([piece in pieces for piece in tokenizer.pieces])
        for language, pieces in _written(tokenizer, sources, parent).items()
    }
    outputs = max(int(np.flatnonzero(mask)[-1]) for mask in masks.values()) + 1
    return {language: mask[: max(outputs, UNK + 1)] for language, mask in masks.items()}


def _every(text: Text, chosen: np.ndarray, stride: int) -> Iterator[str]:
    return (line for index, line in enumerate(compress(text, chosen)) if index % stride == 0)


def _written(tokenizer: Tokenizer, sources: Sources, parent: SavedModel | None) -> dict[str, set[str]]:
    written: dict[str, set[str]] = {}
    for text, chosen in {part.target: part.chosen for part in sources.train + sources.mono}.items():
        pieces = written.setdefault(text.language, set())
        for lines in chunked(compress(text, chosen), CHUNK):
            pieces.update(tokenizer.pieces[index] for index in np.unique(np.concatenate(tokenizer.encode(lines))))
        if parent is not None and text.language in parent.allowed:
            pieces.update(compress(parent.subwords.pieces, parent.allowed[text.language]))
    return written
