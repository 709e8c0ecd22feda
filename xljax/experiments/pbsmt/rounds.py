"""A pair of languages' first tables and rounds of back-translation. Each round is a stage that is saved."""

import contextlib
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from xljax.data.languages import Direction
from xljax.embeddings import SharedSpace
from xljax.experiments.pbsmt.settings import decoder_settings
from xljax.experiments.pbsmt.texts import LanguageText
from xljax.phrase.counted import counted_vectors
from xljax.phrase.decoder import Decoder
from xljax.phrase.first_table import first_tables
from xljax.phrase.links import AlignedText
from xljax.phrase.options import Weights
from xljax.phrase.scoring import phrase_tables
from xljax.phrase.sentences import Sentences
from xljax.phrase.spelling import Spelling
from xljax.phrase.system import System
from xljax.runtime import hosts
from xljax.runtime.files import read_json, write_json
from xljax.runtime.mesh import spread
from xljax.runtime.progress import log, progress
from xljax.training.logs import MetricsLog
from xljax.training.phrase_weights import tune

Systems = dict[Direction, System]
Judge = Callable[[Systems, int], dict[str, Any]]  # of a round's systems and its number

_DOUBT = 0.1  # what a phrase counts for as an outcome, where a machine wrote it
_LEAST_SHARE = 0.25  # of `phrase.sentences`, which the first rounds take


def round_shares(config: ConfigDict) -> list[float]:
    """Of `phrase.sentences`. Early translations are too rough to be worth many."""
    rounds, grows = config.phrase.rounds, config.phrase.method == "pooled"
    return [max(_LEAST_SHARE, 2.0 ** (number - rounds)) if grows else 1 for number in range(1, rounds + 1)]


def translated(system: System, text: Sentences, beam: int, title: str) -> Sentences:
    own = hosts.share(text)
    with progress(title, len(own)) as report:
        return Sentences.joined(hosts.from_all(system.having(beam=beam).translate_words(own, report)))


class Rounds:
    def __init__(self, config: ConfigDict, folder: Path, first: LanguageText, second: LanguageText) -> None:
        self._config, self._texts = config, (first, second)
        self._directions = Direction(first.name, second.name), Direction(second.name, first.name)
        self._folder = folder / "rounds" / str(self._directions[0])

    def run(self, space: Callable[[], SharedSpace], judge: Judge, out: Path) -> tuple[Systems, list[dict[str, Any]]]:
        """The last round's systems, which it saves in `out`, and each round's scores. `judge` steers nothing."""
        last = self._config.phrase.rounds
        done = max((number for number in range(last + 1) if self._record(number).exists()), default=-1)
        places = [*(self._folder / str(number) for number in range(last)), out]
        systems = self._load(places[done]) if done >= 0 else {}
        with contextlib.closing(MetricsLog(self._folder, done)) as metrics:
            for number in range(done + 1, last + 1):
                if number:
                    systems = self._tuned(number, self._round(number, systems, self._load(places[0])))
                else:
                    systems = self._first(space())
                scores = judge(systems, number)
                for direction, system in systems.items():
                    system.save(places[number] / str(direction))
                bleu = {name: figures["bleu"] for name, figures in scores.get("dev", {}).items()}
                metrics.write(number, {f"dev/{name}/bleu": value for name, value in bleu.items()})
                write_json(self._record(number), scores)
                log.info("Round %d of %d%s", number, last, "".join(f", dev {k} BLEU {v:.2f}" for k, v in bleu.items()))
                # The first tables fill every later one's gaps.
                for place in places[0 if number == last else 1 : number]:
                    shutil.rmtree(place, ignore_errors=True)
        return systems, [read_json(self._record(number)) for number in range(last + 1)]

    def _record(self, number: int) -> Path:
        return self._folder / f"{number}.json"

    def _load(self, place: Path) -> Systems:
        return {
            direction: System.load(place / str(direction), source.vocabulary, target.language)
            for direction, source, target in zip(self._directions, self._texts, self._texts[::-1], strict=True)
        }

    def _first(self, space: SharedSpace) -> Systems:
        log.info("Making the first tables of %s", self._directions[0])
        phrase, vectors = self._config.phrase, [space.vectors[text.name] for text in self._texts]
        is_own = self._config.mapping.algorithm != "none"
        if phrase.method == "pooled" and is_own and not space.is_aligned(*self._directions[0]):
            log.info("Since the word vectors did not align, these tables come from co-occurrence counts")
            vectors = counted_vectors(*((text.vocabulary, text.sentences) for text in self._texts))
        first, second = zip((text.vocabulary for text in self._texts), vectors, strict=True)
        options = {key: phrase[key] for key in ("words", "candidates", "sharpness")}
        with spread():
            tables = first_tables(first, second, **options, spelling=phrase.method == "pooled")
        settings = decoder_settings(self._config)
        return {
            direction: System(source.vocabulary, target.language, Decoder(table, target.language.model, **settings))
            for direction, source, target, table in zip(
                self._directions, self._texts, self._texts[::-1], tables, strict=True
            )
        }

    def _round(self, number: int, systems: Mapping[Direction, System], first: Mapping[Direction, System]) -> Systems:
        phrase, systems = self._config.phrase, dict(systems)
        count = max(1, round(round_shares(self._config)[number - 1] * phrase.sentences))
        real = [text.sentences.sample(count, [self._config.seed, number]) for text in self._texts]

        def translation(side: int) -> Sentences:
            direction = self._directions[side]
            return translated(systems[direction], real[side], phrase.beam, f"Round {number}: translating {direction}")

        def tables(side: int, source: Sentences, target: Sentences, trust: np.ndarray | None = None) -> Any:
            spelling = Spelling(self._texts[side].vocabulary.words, self._texts[1 - side].vocabulary.words)
            return phrase_tables(AlignedText.of(source, target), spelling, phrase.longest, phrase.min_count, trust)

        if phrase.method == "paper":
            for side, reverse in enumerate(self._directions[::-1]):
                systems[reverse] = systems[reverse].having(table=tables(1 - side, translation(side), real[side])[0])
            return systems
        # Both directions' pairs are aligned and counted together, and each side is trusted where it is real.
        is_real = np.repeat([[True, False], [False, True]], list(map(len, real)), axis=1)
        pooled = Sentences.joined([real[0], translation(1)]), Sentences.joined([translation(0), real[1]])
        return {
            direction: systems[direction].having(table=table.backed_by(first[direction].decoder.table))
            for direction, table in zip(self._directions, tables(0, *pooled, np.where(is_real, 1, _DOUBT)), strict=True)
        }

    def _tuned(self, number: int, systems: Systems) -> Systems:
        """Each direction learns to restore held-out sentences from the other's translation (Artetxe et al. 2018)."""
        phrase, tuned = self._config.phrase, dict(systems)
        rng = np.random.default_rng([self._config.seed, number])
        for direction, reverse, target in zip(self._directions, self._directions[::-1], self._texts[::-1], strict=True):
            if phrase.tuning and len(target.held_out):
                system, title = systems[direction].having(beam=phrase.beam), f"Round {number}: tuning {direction}"
                text = translated(systems[reverse], target.held_out, phrase.beam, title)
                weights, _ = tune(system, text, target.held_out, phrase.tuning, rng, title)
                # Each would make up for the other's faults as well as its own, so each goes half way.
                halfway = np.mean([weights, system.decoder.weights], axis=0).round(4)
                tuned[direction] = systems[direction].having(weights=Weights(*halfway.tolist()))
        return tuned
