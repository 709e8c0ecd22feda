"""A translator from parallel text, with any monolingual text in its language models."""

from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from xljax.data.languages import Direction
from xljax.experiments.config import SavedConfig
from xljax.experiments.pbsmt.parallel import ParallelText
from xljax.experiments.pbsmt.settings import decoder_settings
from xljax.experiments.testing import tested
from xljax.phrase.decoder import Decoder
from xljax.phrase.links import AlignedText
from xljax.phrase.scoring import phrase_tables
from xljax.phrase.search import MAX_DISTORTION
from xljax.phrase.spelling import Spelling
from xljax.phrase.system import System
from xljax.phrase.table import PhraseTable
from xljax.runtime.progress import log
from xljax.runtime.run_folder import PHRASES
from xljax.runtime.workers import cpu_count
from xljax.serving.phrases import PhraseEngine
from xljax.serving.translator import Translator
from xljax.training.phrase_weights import GENERATION_SECONDS, tune

_LONGEST, _GENERATIONS = 7, 16
_TUNING_BEAM = 10
_DEARER = 2.5  # than tuning in a round, for the wider beam and the longer jumps
_JUMPS_ALLOWED, _LEAST_DISTORTION = 0.95, 6


class Supervised:
    """Making one reads and checks every input, and trains nothing."""

    def __init__(self, config: ConfigDict, folder: Path, saved: SavedConfig) -> None:
        self._config, self._folder, self._data = config, folder, ParallelText(config, folder, saved)
        self._sources, self._texts = self._data.sources, self._data.texts
        self._tables: dict[Direction, tuple[PhraseTable, int]] = {}

    def settle(self) -> None:
        """Chooses the sizes that are unset. Only tuning can be fitted to `train.minutes`; it gets half."""
        phrase, minutes = self._config.phrase, self._config.train.minutes
        phrase.longest, phrase.min_count = phrase.longest or _LONGEST, phrase.min_count or 1
        phrase.tuning = _GENERATIONS if phrase.tuning is None else phrase.tuning
        if minutes is not None:
            tokens = 1 + sum(len(pairs.source.tokens) for pairs in self._data.dev.values())
            fitting = 30 * minutes * cpu_count() / (_DEARER * GENERATION_SECONDS * tokens)
            phrase.tuning = min(phrase.tuning, int(fitting))

    def train(self) -> dict[str, Any]:
        """The scores, and under "baseline" those before tuning."""
        systems = {direction: self._system(direction) for direction in self._sources.directions}
        for text in self._texts.values():
            text.save_as_source()
        engine = PhraseEngine(self._sources.directions, [], systems.__getitem__)
        engine.mark_finished(self._folder)
        results = self._tested(engine, self._folder / "hypotheses")
        if self._config.phrase.tuning:
            weights = decoder_settings(self._config)["weights"]
            untuned = PhraseEngine(engine.directions, [], lambda direction: systems[direction].having(weights=weights))
            results["baseline"] = self._tested(untuned, self._folder / "hypotheses" / "untuned")
            del results["baseline"]["samples"]
        data = {
            "synthetic": not self._config.data.dir,
            "train": {str(direction): pairs.counts for direction, pairs in self._data.train.items()},
            "held_out_as_dev": self._sources.held_out,
            "tokens": {name: len(text.lines.tokens) for name, text in self._texts.items()},
        }
        return results | {"supervision": "supervised", "data": data}

    def _system(self, direction: Direction) -> System:
        source, target = (self._texts[name] for name in direction)
        place = self._folder / PHRASES / str(direction)
        if System.is_saved(place):
            return System.load(place, source.vocabulary, target.language)
        if direction not in self._tables:
            self._extract(direction)
        (table, limit), settings = self._tables.pop(direction), decoder_settings(self._config)
        if settings["distortion_limit"] is None:
            settings["distortion_limit"] = limit
        system = System(source.vocabulary, target.language, Decoder(table, target.language.model, **settings))
        text, references, _ = self._data.dev[direction]
        if self._config.phrase.tuning and len(text):
            quick = system.having(beam=min(_TUNING_BEAM, system.decoder.beam))
            rng = np.random.default_rng(self._config.seed)
            weights, bleu = tune(quick, text, references, self._config.phrase.tuning, rng, f"Tuning {direction}")
            log.info("Tuned %s to a dev BLEU of %.2f, on words in lower case", direction, bleu)
            system = system.having(weights=weights)
        system.save(place)
        return system

    def _extract(self, direction: Direction) -> None:
        """One alignment serves both directions."""
        source, target, counts = self._data.train[direction]
        left_out = counts["empty"] + counts["too_long"]
        log.info("Aligning %d pairs of %s; %d are left out", len(source), direction, left_out)
        text, phrase = AlignedText.of(source, target), self._config.phrase
        spelling = Spelling(*(self._texts[name].vocabulary.words for name in direction))
        forward, backward = phrase_tables(text, spelling, phrase.longest, phrase.min_count)
        # A word that was only ever extracted inside a phrase still has the words that it was linked to.
        words = phrase_tables(text.word_by_word(), spelling, 1)
        forward, backward = forward.backed_by(words[0]), backward.backed_by(words[1])
        self._tables[direction] = forward, _distortion_limit(text)
        self._tables[direction.reverse] = backward, _distortion_limit(text.reversed())

    def _tested(self, engine: PhraseEngine, folder: Path) -> dict[str, Any]:
        return tested(Translator(engine), self._sources.scored, self._sources.seen_in_training, folder)


def _distortion_limit(text: AlignedText) -> int:
    """One that allows nearly all the jumps that the training text makes."""
    sources = text.links[np.lexsort(text.links.T), 0]
    sentences = np.searchsorted(text.source.offsets, sources, side="right")
    jumps = np.abs(np.diff(sources) - 1)[np.diff(sentences) == 0]
    return int(np.clip(np.quantile(np.append(jumps, 0), _JUMPS_ALLOWED), _LEAST_DISTORTION, MAX_DISTORTION))
