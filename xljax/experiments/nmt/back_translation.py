"""A prepared run's monolingual text as courses for the task, batches for the loop, and round trips for choosing."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from jax.sharding import Mesh

from xljax.data.languages import Direction
from xljax.data.monolingual import MonoSampler, Stream
from xljax.data.symbols import EOS
from xljax.experiments.nmt.settings import objectives
from xljax.training.back_translation import BackTranslationTask, Course, Leg
from xljax.training.round_trip import RoundTrip
from xljax.training.translation import TranslationTask

if TYPE_CHECKING:
    from xljax.experiments.nmt.preparation import Prepared


class BackTranslation:
    def __init__(self, run: "Prepared") -> None:
        self._run, config = run, run.config
        # Directions that one module serves share their batches.
        groups: dict[object, list[Direction]] = {}
        for direction in run.data.mono:
            groups.setdefault(run.module(direction), []).append(direction)
        self._courses = {self._course(directions): directions for directions in groups.values()}
        self.sampler = MonoSampler(
            [[run.data.mono[direction] for direction in directions] for directions in groups.values()],
            seed=config.seed,
            draws=len(objectives(config)),
            shapes=config.mono.shapes,
            batch_tokens=config.train.batch_tokens,
            batch_sentences=config.mono.sentences,
        )

    def task(self, supervised: TranslationTask) -> BackTranslationTask:
        config = self._run.config
        return BackTranslationTask(
            supervised, list(self._courses), objectives(config), config.mono.noise, config.mono.temperature
        )

    def round_trips(self, mesh: Mesh) -> dict[str, RoundTrip]:
        """By the direction that each ends with."""
        return {
            str(direction): RoundTrip(course, number, self._run.data.held_out[direction], *self._odds(direction), mesh)
            for course, directions in self._courses.items()
            for number, direction in enumerate(directions)
        }

    def _course(self, directions: Sequence[Direction]) -> Course:
        run = self._run
        ratios = np.array([self._source_ratio(direction) for direction in directions], np.float32)
        lengths = np.array([_mean_length(run.data.mono[direction]) for direction in directions])

        def leg(directions: Sequence[Direction], ratios: np.ndarray) -> Leg:
            tags, allowed = [run.tokenizer.lead(d) for d in directions], [run.allowed[d.target] for d in directions]
            bert_width = run.bert.model.width if run.bert else 0
            return Leg(run.module(directions[0]), np.array(tags, np.int32), np.stack(allowed), ratios, bert_width)

        own_tags = np.array([run.tokenizer.lead(Direction(target, target)) for _, target in directions], np.int32)
        stretch = max(1.0, run.config.mono.room * float((ratios * lengths).max() / lengths.max()))
        return Course(leg([d.reverse for d in directions], ratios), leg(directions, 1 / ratios), own_tags, stretch)

    def _source_ratio(self, direction: Direction) -> float:
        pairs = zip(self._run.sources.train, self._run.data.train, strict=True)
        lengths = [bitext.lengths(bitext.lines).sum(axis=0) for part, bitext in pairs if part.direction == direction]
        return sum(n[0] for n in lengths) / sum(n[1] for n in lengths) if lengths else 1.0

    def _odds(self, direction: Direction) -> tuple[np.ndarray, np.ndarray]:
        """What `copies` needs to know of translations from the direction's target."""
        run, size = self._run, len(self._run.tokenizer)
        ids = {piece: number for number, piece in enumerate(run.tokenizer.of(direction.target).pieces)}
        twins = np.zeros(size, np.int32)
        written = run.tokenizer.of(direction.source).pieces
        twins[: len(written)] = [ids.get(piece, 0) for piece in written]
        counts = (
            np.bincount(run.data.mono[d].store.tokens, minlength=size) + 1 for d in (direction.reverse, direction)
        )
        own, other = (np.log(found / found[EOS + 1 :].sum(), dtype=np.float32) for found in counts)
        return own - other[twins], twins


def _mean_length(stream: Stream) -> float:
    return float(stream.store.lengths[stream.lines].mean())
