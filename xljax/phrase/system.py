"""One direction of a phrase-based translator."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import regex

from xljax.phrase.decoder import Decoder, Translations
from xljax.phrase.language import Language
from xljax.phrase.options import Weights
from xljax.phrase.sentences import Sentences, offsets_of
from xljax.phrase.table import NONE, PhraseTable
from xljax.phrase.vocabulary import Vocabulary
from xljax.runtime.files import read_json, write_json

_SETTINGS, _TABLE = "decoder.json", "table.safetensors"
# A web or e-mail address is one word, which no table has.
_ADDRESS = regex.compile(r"(?a)\b((?:https?://|www\.|[\w.+-]{1,64}@(?=[\w-]+\.\w))[\w./?=&%#~+:-]*[\w/])")


@dataclasses.dataclass(frozen=True, eq=False)
class System:
    source: Vocabulary
    target: Language
    decoder: Decoder

    def having(self, **settings: Any) -> "System":
        """With other settings of the decoder."""
        return dataclasses.replace(self, decoder=dataclasses.replace(self.decoder, **settings))

    def translate(self, lines: Sequence[str]) -> list[str]:
        """Clean text in, and text as the target's corpus writes it out."""
        return [options[0][0] for options in self.n_best(lines, 1)]

    def n_best(self, lines: Sequence[str], count: int) -> list[list[tuple[str, float]]]:
        """Up to `count` translations of each line and their model scores, best first."""
        forms, offsets = self.forms(lines)
        text = Sentences(self.source.numbers(forms), offsets)
        ranks = self.decoder.n_best(text, self.target.vocabulary.numbers(forms), count)
        scored = (zip(self._written(found, forms, offsets), found.scores.tolist(), strict=True) for found in ranks)
        return [[best, *(pair for pair in rest if pair[1] > -np.inf)] for best, *rest in zip(*scored, strict=True)]

    def _written(self, found: Translations, forms: Sequence[str], offsets: np.ndarray) -> list[str]:
        origins, verbatim = found.copied + offsets[:-1].repeat(found.text.lengths), {}
        for at in np.flatnonzero(found.copied != NONE).tolist():
            follows = at > 0 and origins[at - 1] + 1 == origins[at]
            verbatim[at] = forms[origins[at]] if follows else f" {forms[origins[at]]}"
        return self.target.typography.write(found.text, verbatim)

    def forms(self, lines: Sequence[str]) -> tuple[list[str], np.ndarray]:
        """The words of all the lines, as they are written, and where each line's start."""
        forms: list[str] = []
        tokenizer, lengths = self.source.tokenizer, []
        forms_of = functools.cache(tokenizer.forms_of)
        for line in lines:
            before, may_have_address = len(forms), "@" in line or "://" in line or "www." in line
            parts = _ADDRESS.split(line) if may_have_address else [line]
            for at, part in enumerate(parts):
                forms += [f" {part}"] if at % 2 else [f for chunk in tokenizer.chunks(part) for f in forms_of(chunk)]
            lengths.append(len(forms) - before)
        return forms, offsets_of(lengths)

    def translate_words(self, text: Sentences, report: Callable[[int], object] = lambda done: None) -> Sentences:
        """From the source's word numbers to the target's."""
        return self.decoder.translate(text, self.copies[text.tokens], report).text

    @functools.cached_property
    def copies(self) -> np.ndarray:
        """The target's number for the spelling of each source word."""
        return self.target.vocabulary.numbers(self.source.words)

    def save(self, folder: Path) -> None:
        settings = {name: value for name, value in vars(self.decoder).items() if name not in ("table", "model")}
        self.decoder.table.save(folder / _TABLE)
        write_json(folder / _SETTINGS, settings | {"weights": self.decoder.weights._asdict()})

    @staticmethod
    def is_saved(folder: Path) -> bool:
        return (folder / _SETTINGS).exists()

    @classmethod
    def load(cls, folder: Path, source: Vocabulary, target: Language) -> "System":
        settings = read_json(folder / _SETTINGS)
        settings["weights"] = Weights(**settings["weights"])
        return cls(source, target, Decoder(PhraseTable.load(folder / _TABLE), target.model, **settings))
