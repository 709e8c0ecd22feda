"""A translator from monolingual text alone."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from xljax.embeddings import SharedSpace
from xljax.experiments.config import SavedConfig
from xljax.experiments.mapping.embedding import Embedding
from xljax.experiments.pbsmt.rounds import Rounds, Systems, round_shares
from xljax.experiments.pbsmt.texts import LanguageText, take_given_models
from xljax.experiments.sources import Part, gather_tests
from xljax.experiments.testing import tested
from xljax.runtime.progress import log
from xljax.runtime.run_folder import PHRASES
from xljax.runtime.workers import cpu_count
from xljax.serving.phrases import PhraseEngine
from xljax.serving.translator import Translator
from xljax.training.phrase_weights import GENERATION_SECONDS

_SENTENCES, _GENERATIONS = 200_000, 4
_LONGEST, _DISTORTION_LIMIT = 4, 6
_TOKENS_WORTH_PRUNING = 1_000_000
# What a core takes for each token of a round, in translating, aligning and counting; and for each of the text.
_ROUND_SECONDS, _TEXT_SECONDS = 2e-5, 4e-6


class Unsupervised:
    """Making one reads and checks every input, and trains nothing."""

    def __init__(self, embedding: Embedding, saved: SavedConfig, known: dict[str, LanguageText] | None = None) -> None:
        """`known` has texts that are already read."""
        config, found = embedding.config, embedding.texts
        self._asked = found.directions
        self.pairs = [d for at, d in enumerate(self._asked) if d.reverse not in self._asked[:at]]
        self._extra = [d.reverse for d in self.pairs if d.reverse not in self._asked]
        self._tests = gather_tests(found.folder, self._asked + self._extra)
        self.texts = {
            name: (known or {}).get(name)
            or LanguageText(config, embedding.folder, saved, name, paths, config.phrase.tuning != 0)
            for name, paths in found.files.items()
        }
        if known is None:
            take_given_models(config, self.texts.values())

    def settle(self, embedding: Embedding, share: float) -> None:
        """Chooses the sizes that are unset, so that the rounds take about `share` of `train.minutes`."""
        config, texts = embedding.config, [self.texts[name].sentences for pair in self.pairs for name in pair]
        phrase, length = config.phrase, sum(len(text.tokens) / len(text) for text in texts)
        phrase.sentences = phrase.sentences or min(_SENTENCES, max(map(len, texts)))
        phrase.longest = phrase.longest or _LONGEST
        phrase.tuning = _GENERATIONS if phrase.tuning is None else phrase.tuning
        if config.train.minutes is not None and phrase.rounds:
            budget = 60 * config.train.minutes * share * cpu_count()
            budget = max(budget / 4, budget - _TEXT_SECONDS * sum(len(text.tokens) for text in texts))
            held_out = sum(len(self.texts[name].held_out.tokens) for pair in self.pairs for name in pair)
            generation = GENERATION_SECONDS * phrase.rounds * (held_out + 1)
            phrase.tuning = min(phrase.tuning, max(1, int(budget / 3 / generation)))
            fitting = sentences_in(config, budget - phrase.tuning * generation, length * sum(round_shares(config)))
            phrase.sentences = min(phrase.sentences, fitting)
            log.info("%g minutes allow rounds of up to %d sentences", config.train.minutes, phrase.sentences)
        phrase.min_count = phrase.min_count or 1 + (phrase.sentences * length >= _TOKENS_WORTH_PRUNING)
        if config.decode.distortion_limit is None:
            config.decode.distortion_limit = _DISTORTION_LIMIT

    def train(
        self, embedding: Embedding, space: Callable[[], SharedSpace], folder: Path
    ) -> tuple[Systems, dict[str, Any]]:
        """The systems, which it saves in `folder`, and their scores: the last, the first tables', and each round's."""
        systems: Systems = {}
        rounds: list[dict[str, Any]] = [{} for _ in range(embedding.config.phrase.rounds + 1)]

        def judge(systems: Systems, number: int) -> dict[str, Any]:
            parts = self._tests.dev + (self._tests.test if number == 0 else [])
            scores = self._tested(systems, parts, folder / "hypotheses" / f"round-{number}")
            return {split: scores[split] for split in ("dev", "test") if scores.get(split)}

        for pair in self.pairs:
            stages = Rounds(embedding.config, folder, *(self.texts[name] for name in pair))
            found, records = stages.run(space, judge, folder / PHRASES)
            systems |= found
            for merged, record in zip(rounds, records, strict=True):
                merged |= {split: merged.get(split, {}) | scores for split, scores in record.items()}
        self._engine(systems).mark_finished(folder)
        results = self._tested(systems, self._tests.scored, folder / "hypotheses")
        return systems, results | {"baseline": rounds[0], "rounds": [{"dev": r.get("dev", {})} for r in rounds]}

    def _engine(self, systems: Systems) -> PhraseEngine:
        return PhraseEngine(self._asked, self._extra, systems.__getitem__)

    def _tested(self, systems: Systems, parts: list[Part], folder: Path) -> dict[str, Any]:
        parts = [part for part in parts if part.direction in systems]
        return tested(Translator(self._engine(systems)), parts, self._seen, folder)

    def _seen(self, part: Part) -> int:
        return self.texts[part.direction.source].seen(part)


def sentences_in(config: ConfigDict, core_seconds: float, length: float) -> int:
    """How many sentences of `length` tokens can be translated, aligned and counted."""
    return max(100, int(round(core_seconds / (_ROUND_SECONDS * max(1, config.phrase.beam / 8) * length), -2)))
