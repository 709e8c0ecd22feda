"""One language's text in a phrase-based run, and what is learnt from it alone."""

import functools
from collections.abc import Collection, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from xljax.data import languages
from xljax.data.text import clean, read_blocks
from xljax.data.word_corpus import WordCorpus, fingerprint
from xljax.data.words import AsWritten
from xljax.errors import InputError
from xljax.experiments.config import SavedConfig
from xljax.experiments.sources import Part
from xljax.experiments.values import entries
from xljax.phrase.arpa import read_arpa
from xljax.phrase.kneser_ney import estimate
from xljax.phrase.language import Language
from xljax.phrase.language_model import LanguageModel
from xljax.phrase.sentences import UNKNOWN, Sentences
from xljax.phrase.typography import Typography
from xljax.phrase.vocabulary import Vocabulary, lines_of
from xljax.runtime.progress import log
from xljax.runtime.remote import input_path
from xljax.runtime.run_folder import PHRASES

_TOKENS_FOR_TYPOGRAPHY = 20_000_000
_TOKENS_WORTH_PRUNING = 5_000_000
_HELD_OUT_TOKENS, _HELD_OUT_STRIDE = 15_000, 20
_SAMPLE_BYTES = 1 << 20


class WrittenText:
    """A language's words, and how its corpus writes them. The first path is the main corpus, whose spacing is kept."""

    def __init__(self, folder: Path, saved: SavedConfig, name: str, paths: Sequence[Path]) -> None:
        self.name, self._main = name, paths[0]
        digest = fingerprint(paths)
        saved.require_unchanged(f"the text in {name}", digest)
        self._corpus = WordCorpus.cached(folder / "data" / f"{name}-{digest}-written", paths, name, AsWritten)
        self.vocabulary, self._written = Vocabulary.of(self._corpus), lines_of(self._corpus)

    def typography(self) -> Typography:
        lines = self._written[: np.searchsorted(self._written.offsets, _TOKENS_FOR_TYPOGRAPHY)]
        blocks = read_blocks(self._main, _SAMPLE_BYTES)
        raw = next(blocks, "")
        main_lines = sum(block.count("\n") for block in chain([raw], blocks))
        return Typography.learn(self.vocabulary, self._corpus.words, lines, main_lines, clean(raw))


class LanguageText(WrittenText):
    def __init__(
        self, config: ConfigDict, folder: Path, saved: SavedConfig, name: str, paths: Sequence[Path], holds_out: bool
    ) -> None:
        """`holds_out` keeps some sentences for tuning."""
        self._config, self._folder = config, folder / PHRASES / name
        (folder / PHRASES).mkdir(exist_ok=True)  # which tells a translator what kind of run this is
        super().__init__(folder, saved, name, paths)
        self.lines = self.vocabulary.numbered(self._corpus.words, self._written)
        text = self.vocabulary.cut(self.lines, config.phrase.max_length)
        # Weights that were tuned on text that the models remember would trust memory too much.
        is_held = np.zeros(len(text), bool)
        if holds_out:
            stride = max(_HELD_OUT_STRIDE, len(text.tokens) // _HELD_OUT_TOKENS)
            is_held[stride - 1 :: stride] = True
        self.sentences, self.held_out = text[~is_held], text[is_held]
        self._given: LanguageModel | None = None

    def take_model(self, path: Path) -> None:
        if not Language.is_saved(self._folder):
            self._given = read_arpa(path, self.vocabulary.words)
            scores = self._given.nodes["score"]
            if 2 * np.count_nonzero(scores[self.lines.tokens] == scores[UNKNOWN]) > len(self.lines.tokens):
                raise InputError(f"{path} lacks most of the {self.name} text's words; give a model of it in lower case")

    @functools.cached_property
    def language(self) -> Language:
        if Language.is_saved(self._folder):
            return Language.load(self._folder)
        log.info("Counting the n-grams of %s", self.name)
        language = Language(self.typography(), self._given or self._estimated())
        language.save(self._folder)
        return language

    def save_as_source(self) -> None:
        """A language that is only translated from needs no more than its vocabulary."""
        self.vocabulary.save(self._folder)

    def numbered(self, lines: Sequence[str]) -> Sentences:
        return Sentences.of([self.vocabulary.numbers(self.vocabulary.tokenizer(line)) for line in lines])

    def seen(self, part: Part) -> int:
        """How many of the part's source lines have the same words as a line of this text."""
        lines = self.numbered(part.read(iter(part.source)))
        return int(np.isin(lines.hashes(), self._hashes).sum())

    @functools.cached_property
    def _hashes(self) -> np.ndarray:
        return self.lines.hashes()

    def _estimated(self) -> LanguageModel:
        settings, text = self._config.lm, self.sentences
        text = text.sample(max(1, len(text) * settings.tokens // len(text.tokens)), 0)
        min_count = settings.min_count or (2 if len(text.tokens) >= _TOKENS_WORTH_PRUNING else 1)
        return estimate(text, len(self.vocabulary), settings.order, min_count)


def take_given_models(config: ConfigDict, texts: Collection[LanguageText]) -> None:
    """Reads `lm.files`."""
    by_name = {text.name: text for text in texts}
    for path, code in entries(config, "lm.files"):
        if (name := languages.find(code, by_name)) is None:
            raise InputError(f"lm.files has {path}:{code}, but the run's languages are {', '.join(by_name)}")
        by_name[name].take_model(input_path(path))
