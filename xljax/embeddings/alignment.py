"""Aligns two spaces: chooses a seed, learns from coarse to fine or as VecMap does, and checks the result."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from xljax.embeddings.coarse import CoarseSpaces, shared
from xljax.embeddings.contrastive import refine
from xljax.embeddings.induction import DroppedScores, Induction, Mutual, Pairs
from xljax.embeddings.linear import Maps, product, reweighted, rotated, unit
from xljax.embeddings.neighbours import nearest
from xljax.embeddings.seeds import structural_pairs
from xljax.embeddings.self_learning import Fit, Learning, fitted, moments, self_learn
from xljax.embeddings.vector_files import MAX_DIM
from xljax.errors import InputError
from xljax.runtime.hardware import fastest_precision
from xljax.runtime.progress import log

ALGORITHMS = ("fast", "paper", "none")
INITS = ("auto", "unsupervised", "identical")
_LEAST_AGREEMENT = 0.3
_LEAST_HELD_OUT = 0.05

_HELD_OUT, _FEWEST_HELD_OUT = 256, 20  # words


class _Round(NamedTuple):
    profile_words: int  # for the structural seed
    words: int
    axes: int
    rank_weights: tuple[float, ...]  # each seed is tried with each


# Later rounds are dearer, and are reached only if nothing has aligned. The last needs no shared principal axes.
_FIRST = _Round(1000, 2000, 50, (0.03, 0.3, 0.0, 0.01))
_WHOLE = _Round(4000, 4000, MAX_DIM, (0.0,))
_ROUNDS = (_FIRST, _FIRST, _FIRST, _Round(2000, 4000, 64, (0.03, 0.0)), _WHOLE)
_WITH_ANCHORS = (_FIRST._replace(rank_weights=(0.03,)), _FIRST)
_MIDDLE_WORDS = 5000
_REFINE_STEPS = 120
_PAPER_KEEPS = (0.1, 0.2, 0.4, 0.8, 1.0)


@dataclasses.dataclass(frozen=True)
class MappingSettings:
    """`docs/config.md` explains each, as `mapping.NAME`."""

    algorithm: str = "fast"
    init: str = "auto"
    words: int = 20_000
    refine_steps: int | None = None
    precision: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in (("algorithm", ALGORITHMS), ("init", INITS)):
            if getattr(self, name) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}")
        for name, least in (("words", 2), ("refine_steps", 0), ("seed", 0)):
            if getattr(self, name) is not None and not least <= getattr(self, name) < 2**31:
                raise InputError(f"{name} must be from {least} to {2**31 - 1:,}, not {getattr(self, name)}")


class Aligner:
    """`x` and `y` are normalised: the most frequent words, then any others that the given pairs name."""

    def __init__(
        self,
        x: Array,
        y: Array,
        given: np.ndarray,
        identical: np.ndarray,
        settings: MappingSettings,
        watch: Callable[[int, float, Maps], object],
    ) -> None:
        self._x, self._y, self._given, self._identical = x, y, given, identical
        self._settings, self._watch, self._rng = settings, watch, np.random.default_rng(settings.seed)
        self._precision = settings.precision or fastest_precision()
        self._iterations = 0
        self._spaces = functools.cache(lambda round: CoarseSpaces(x, y, round.words, round.axes))
        self._structural = functools.cache(lambda words, weight: structural_pairs(x, y, words, weight).rows())
        # One size for all dictionaries, so that what reads them is compiled once.
        self._room = min(settings.words, len(x)) + min(settings.words, len(y)) + len(given) + len(identical)

    def align(self) -> tuple[Maps, dict[str, Any]]:
        """The maps, and a report on how they were found and whether they can be trusted."""
        if self._settings.algorithm == "none":
            maps = Maps(*[jnp.eye(self._x.shape[1])] * 2)
            return maps, self._report("given", self._agreement_of(maps), None) | {"pairs": 0, "iterations": 0}
        paper = self._settings.algorithm == "paper"
        maps, pairs, report = self._as_paper() if paper else self._from_coarse_to_fine()
        steps = (0 if paper else _REFINE_STEPS) if self._settings.refine_steps is None else self._settings.refine_steps
        if steps:
            maps = refine(self._x, self._y, maps, self._pairs(pairs), self._key(), steps, self._precision)
        return maps, report | {"pairs": len(pairs), "iterations": self._iterations}

    def _from_coarse_to_fine(self) -> tuple[Maps, np.ndarray, dict[str, Any]]:
        # Words that are spelt alike may mean nothing alike, so they must first predict each other.
        rest, held_out = self._split(self._identical)
        trusted = len(held_out) > 0 and self._found_among(held_out, self._fit(rest, reweighted)) >= _LEAST_HELD_OUT
        known = np.unique(np.concatenate([self._given, self._identical[: None if trusted else 0]]), axis=0)
        anchors, held_out = self._split(known)
        init, start, agreement = self._search(_WITH_ANCHORS if len(held_out) else _ROUNDS)
        if agreement < _LEAST_AGREEMENT and len(known):
            init, start = "dictionary" if len(self._given) else "identical", start[:0]
        maps = self._fit(np.concatenate([start, anchors]), reweighted)
        for words, iterations in ((min(_MIDDLE_WORDS, self._settings.words), 4), (self._settings.words, 2)):
            state, pairs = self._learn(Learning(maps), words, Mutual(self._precision), reweighted, anchors, iterations)
            maps = state.maps
        if agreement < _LEAST_AGREEMENT:
            agreement = self._agreement(_FIRST, pairs)
        report = self._report(init, agreement, self._found_among(held_out, maps) if len(held_out) else None)
        pairs = np.concatenate([pairs, known])
        return self._fit(pairs, reweighted), pairs, report

    def _search(self, rounds: tuple[_Round, ...]) -> tuple[str, np.ndarray, float]:
        """Tries seeds until one aligns: the best one's name, its dictionary and its agreement."""
        outcomes: list[tuple[str, np.ndarray, float]] = []
        for round in rounds:
            spaces = self._spaces(round)
            if outcomes:
                log.info("Nothing has aligned; trying again on %d words and %d axes", spaces.words, spaces.axes)
            tries = {
                (init, weight): (seed, weight)
                for weight in round.rank_weights
                for init, seed in self._seeds(round.profile_words, float(weight > 0))
            }
            runs = zip(tries, spaces.learn(list(tries.values()), self._rng), strict=True)
            (init, _), best = max(runs, key=lambda run: run[1].objective)
            agreement = self._agreement(round, best.pairs)
            outcomes.append((init, best.pairs, agreement))
            if agreement >= _LEAST_AGREEMENT:
                break
        return max(outcomes, key=lambda outcome: outcome[2])

    def _agreement(self, round: _Round, pairs: np.ndarray) -> float:
        """Two draws out of three decide, since an accident is now and then found again, and a true alignment lost."""
        draws = self._spaces(round).agreements(pairs, 2, self._rng)
        if min(draws) < _LEAST_AGREEMENT <= max(draws):
            draws += self._spaces(round).agreements(pairs, 1, self._rng)
        return float(np.median(draws))

    def _as_paper(self) -> tuple[Maps, np.ndarray, dict[str, Any]]:
        for init, seed in self._seeds(_WHOLE.profile_words, 0.0):
            state = Learning(self._fit(seed, rotated))
            for keep in _PAPER_KEEPS:
                log.info("Self-learning from the %s seed, keeping each score with chance %g", init, keep)
                state, pairs = self._learn(state, self._settings.words, DroppedScores(keep), rotated)
            maps = self._fit(pairs, reweighted)
            if (agreement := self._agreement_of(maps)) >= _LEAST_AGREEMENT:
                break
        return maps, pairs, self._report(init, agreement, None)

    def _agreement_of(self, maps: Maps) -> float:
        frequent = _mutual(self._x[: _FIRST.words], self._y[: _FIRST.words], maps).rows()
        agreement = self._agreement(_FIRST, frequent)
        return agreement if agreement >= _LEAST_AGREEMENT else self._agreement(_WHOLE, frequent)

    def _seeds(self, profile_words: int, rank_weight: float) -> Iterator[tuple[str, np.ndarray]]:
        for name, pairs in (("dictionary", self._given), ("identical", self._identical)):
            if len(pairs):
                yield name, pairs
        if self._settings.init != "identical":
            yield "unsupervised", self._structural(profile_words, rank_weight)

    def _learn(
        self,
        state: Learning,
        words: int,
        induce: Induction,
        fit: Fit,
        anchors: np.ndarray | None = None,
        most: int | None = None,
    ) -> tuple[Learning, np.ndarray]:
        """Up to `most` iterations, or else by the paper's rule. The loop pauses now and then to be watched."""
        patience, threshold, stretch = (51, 1e-6, 10) if most is None else (1, 1e-4, 2)
        fixed = None if anchors is None else moments(self._x, self._y, self._pairs(anchors))
        x, y, key, done, stalled = self._x[:words], self._y[:words], self._key(), 0, 0
        while stalled < patience and done != most:
            state = Learning(state.maps, jnp.float32(state.best), jnp.int32(stalled), jnp.int32(done))
            stop = {"patience": patience, "threshold": threshold, "until": done + stretch}
            state, pairs = self_learn(x, y, state, key, induce, fit, anchors=fixed, **stop)
            self._iterations += int(state.iterations) - done
            done, stalled = int(state.iterations), int(state.stalled)
            self._watch(self._iterations, float(state.best), state.maps)
        return state, pairs.rows()

    def _split(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pairs to learn from, and those of a tenth of the words if that is enough to judge by."""
        words = np.unique(pairs[:, 0])
        count = min(_HELD_OUT, len(words) // 10)
        held = np.isin(pairs[:, 0], self._rng.choice(words, count, replace=False) if count >= _FEWEST_HELD_OUT else [])
        return pairs[~held], pairs[held]

    def _found_among(self, pairs: np.ndarray, maps: Maps) -> float:
        """The share of the pairs' source words whose nearest is their translation."""
        words = np.unique(pairs[:, 0])
        best = _nearest(self._x, self._y, maps, np.resize(words, _HELD_OUT))
        return shared(pairs, np.stack([words, np.asarray(best)[: len(words)]], axis=1)) / len(words)

    def _report(self, init: str, agreement: float, held_out: float | None) -> dict[str, Any]:
        return {
            "aligned": agreement >= _LEAST_AGREEMENT or (held_out or 0) >= _LEAST_HELD_OUT,
            "agreement": agreement,
            "held_out_p_at_1": held_out,
            "init": init,
            "supervision": "weakly supervised" if len(self._given) else "unsupervised",
        }

    def _fit(self, rows: np.ndarray, fit: Fit) -> Maps:
        return fitted(self._x, self._y, self._pairs(rows), fit)

    def _pairs(self, rows: np.ndarray) -> Pairs:
        return Pairs.of(rows, max(self._room, len(rows)))

    def _key(self) -> Array:
        return jax.random.key(self._rng.integers(2**31))


@jax.jit
def _nearest(x: Array, y: Array, maps: Maps, rows: Array) -> Array:
    return nearest(product(x[rows], maps.source), unit(product(y, maps.target)), 1).indices[:, 0]


@jax.jit
def _mutual(x: Array, y: Array, maps: Maps) -> Pairs:
    return Mutual()(unit(product(x, maps.source)), unit(product(y, maps.target)), jax.random.key(0)).pairs
