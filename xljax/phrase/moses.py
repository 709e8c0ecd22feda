"""A system in the files of Moses (Koehn et al. 2007)."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from xljax.phrase import text_columns
from xljax.phrase.arpa import write_arpa
from xljax.phrase.sentences import SYMBOLS
from xljax.phrase.system import System
from xljax.phrase.table import FEATURES, PhraseTable
from xljax.phrase.text_columns import Column, joined, strings
from xljax.runtime.files import atomic, write_bytes

FILES = ("phrase-table", "lm.arpa", "moses.ini")
_ESCAPES = str.maketrans({"&": "&amp;", "|": "&#124;", "<": "&lt;", ">": "&gt;", "[": "&#91;", "]": "&#93;"})
_CONFIG = """\
[input-factors]
0

[mapping]
0 T 0

[distortion-limit]
{decoder.distortion_limit}

[stack]
{decoder.beam}

[feature]
UnknownWordPenalty
WordPenalty
PhrasePenalty
Distortion
PhraseDictionaryMemory name=TranslationModel0 num-features={count} path={table} input-factor=0 output-factor=0 \
table-limit={decoder.table_limit}
KENLM name=LM0 factor=0 path={model} order={order}

[weight]
UnknownWordPenalty0= 1
WordPenalty0= {weights.word_penalty}
PhrasePenalty0= {weights.phrase_penalty}
Distortion0= {weights.distortion}
TranslationModel0= {table_weights}
LM0= {weights.language_model}
"""


def escaped(words: Iterable[str]) -> list[str]:
    """Without the characters that Moses reads as markup."""
    return [word if word in SYMBOLS else word.translate(_ESCAPES) for word in words]


def write_table(path: Path, table: PhraseTable, source_words: Iterable[str], target_words: Iterable[str]) -> None:
    """Moses takes the logarithm of every figure, so each is the exponential of its feature."""
    sources, targets = strings(escaped(source_words)), strings(escaped(target_words))
    owners = np.arange(len(table.sources)).repeat(np.diff(table.offsets))

    def lines(rows: slice) -> Column:
        figures = np.maximum(np.exp(table.features[rows]), np.finfo(np.float32).tiny)
        sides = (
            text_columns.phrases(sources, table.sources[owners[rows]]),
            text_columns.phrases(targets, table.targets[rows]),
        )
        return joined([*sides, joined(list(map(strings, figures.T)), " ")], " ||| ")

    with atomic(path) as scratch, scratch.open("wb") as file:
        file.writelines(text_columns.blocks(len(table), lines))


def write_system(folder: Path, system: System) -> None:
    """The config names the other files without their folder, so Moses is to be run there."""
    decoder, target_words, (table, model, config) = system.decoder, system.target.vocabulary.words, FILES
    write_table(folder / table, decoder.table, system.source.words, target_words)
    write_arpa(folder / model, decoder.model, escaped(target_words))
    text = _CONFIG.format(
        decoder=decoder,
        weights=decoder.weights,
        table_weights=" ".join(map(str, decoder.weights[: len(FEATURES)])),
        count=len(FEATURES),
        order=len(decoder.model.sizes),
        table=table,
        model=model,
    )
    write_bytes(folder / config, text.encode())
