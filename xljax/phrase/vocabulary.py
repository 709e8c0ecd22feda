"""A language's words for the phrase-based system, and its text as their numbers."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import regex

from xljax.data.word_corpus import LINE_END, WordCorpus
from xljax.data.words import AsWritten, lower
from xljax.phrase.sentences import SYMBOLS, UNKNOWN, Sentences
from xljax.runtime.files import read_json, write_bytes, write_json

_STOP = regex.compile(r"\p{Sentence_Terminal}")


@dataclasses.dataclass(frozen=True, eq=False)
class Vocabulary:
    words: list[str]  # SYMBOLS, then words in lower case, the most frequent first
    tokenizer: AsWritten

    @classmethod
    def of(cls, written: WordCorpus) -> "Vocabulary":
        """From a corpus that was cut by `AsWritten`."""
        tokenizer = AsWritten(written.tokenizer.language, written.tokenizer.units)
        counts: dict[str, int] = {}
        for form, count in zip(written.words, written.counts.tolist(), strict=True):
            word = lower(form.lstrip(" "), tokenizer.language)
            counts[word] = counts.get(word, 0) + count
        return cls([*SYMBOLS, *sorted(counts, key=counts.__getitem__, reverse=True)], tokenizer)

    def __len__(self) -> int:
        return len(self.words)

    def numbers(self, forms: Sequence[str]) -> np.ndarray:
        """Of words in any case, with or without the space before them."""
        known, language = self._numbers, self.tokenizer.language
        numbers = {form: known.get(lower(form.lstrip(" "), language), UNKNOWN) for form in set(forms)}
        return np.fromiter(map(numbers.__getitem__, forms), np.int32, len(forms))

    def numbered(self, forms: Sequence[str], text: Sentences) -> Sentences:
        """`text` has places among `forms`."""
        return Sentences(self.numbers(forms)[text.tokens], text.offsets)

    def cut(self, text: Sentences, longest: int) -> Sentences:
        """With long lines cut into sentences."""
        return text.cut(longest, [at for at, word in enumerate(self.words) if _STOP.fullmatch(word)])

    def save(self, folder: Path) -> None:
        write_bytes(folder / "units.model", self.tokenizer.units)
        write_json(folder / "words.json", {"language": self.tokenizer.language, "words": self.words})

    @classmethod
    def load(cls, folder: Path) -> "Vocabulary":
        saved = read_json(folder / "words.json")
        return cls(saved["words"], AsWritten(saved["language"], (folder / "units.model").read_bytes()))

    @functools.cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words) if number >= len(SYMBOLS)}


def lines_of(corpus: WordCorpus) -> Sentences:
    """Every line, as places among the corpus' words."""
    ends = np.flatnonzero(corpus.tokens == LINE_END)
    return Sentences(corpus.tokens[corpus.tokens != LINE_END], np.append(0, ends - np.arange(len(ends))))
