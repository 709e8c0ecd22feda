"""Learning from monolingual text: noise, back-translation and the updates, all in one jitted step."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from xljax.data.batch import Batch, BertStates
from xljax.data.monolingual import Unpaired
from xljax.data.noise import NOISES, Rows
from xljax.data.symbols import EOS
from xljax.decoding.search import generate
from xljax.models.combiners import COMBINERS
from xljax.models.layers import as_packed
from xljax.runtime.sharding import gathered
from xljax.training.translation import TrainState, TranslationTask

OBJECTIVES = ("denoise", "back_translate")
_MOST_GROWTH = 2  # of a translation, over the length that is usual for its source


@dataclasses.dataclass(frozen=True, eq=False)
class Leg:
    """A model, and how it translates each stream of a batch: the arrays have a row for each."""

    model: nn.Module
    tags: np.ndarray
    allowed: np.ndarray
    ratios: np.ndarray  # a translation's usual length, over its source's
    bert_width: int = 0

    def batch(self, tags: Int[Array, " rows"], source: Rows, target: Rows) -> Batch:
        """Text that is made in a step has no earlier sentences, and BERT hasn't read it."""
        tagged, nothing = jnp.column_stack([tags, source]), jnp.zeros((len(source), 1), jnp.int32)
        bert = BertStates(jnp.zeros((*nothing.shape, self.bert_width)), nothing, nothing, jnp.zeros_like(tagged))
        has_context = getattr(self.model, "context", None) in COMBINERS
        return Batch(
            as_packed(tagged),
            as_packed(target),
            bert if self.bert_width else None,
            as_packed(nothing) if has_context else None,
        )

    def translate(
        self, params: Any, text: Unpaired, width: int, temperature: float = 0, seed: Array | int = 0
    ) -> Unpaired:
        tags, allowed, ratios = (jnp.asarray(table)[text.streams] for table in (self.tags, self.allowed, self.ratios))
        lengths = (text.tokens > EOS).sum(axis=1)
        limits = jnp.where(text.tokens[:, 0] >= EOS, jnp.ceil(_MOST_GROWTH * ratios * lengths).astype(int) + 1, 0)
        batch = self.batch(tags, text.tokens, text.tokens)
        return text._replace(tokens=generate(self.model, params, batch, allowed, limits, width, temperature, seed))


@dataclasses.dataclass(frozen=True, eq=False)
class Course:
    """How one group of monolingual streams is learnt from."""

    away: Leg  # from their languages
    back: Leg  # into them; this is what learns
    own_tags: np.ndarray  # for each stream, from its language into itself
    stretch: float  # the width of a batch of translations, over that of its sentences

    def translated(self, params: Any, text: Unpaired, temperature: float = 0, seed: Array | int = 0) -> Unpaired:
        return self.away.translate(params, text, self.width(text), temperature, seed)

    def width(self, text: Unpaired) -> int:
        return math.ceil(self.stretch * text.tokens.shape[1])


@dataclasses.dataclass(frozen=True, eq=False)
class BackTranslationTask:
    """A parallel batch is one update of `supervised`. Any other has a batch for each course and objective."""

    supervised: TranslationTask
    courses: Sequence[Course]
    objectives: Sequence[str] = ("back_translate",)
    noise: str = "none"
    temperature: float = 0  # of the translations; 0 is greedy

    def init(self, key: Array, batch: Batch | list[list[Unpaired]]) -> TrainState:
        if isinstance(batch, Batch):
            return self.supervised.init(key, batch)
        params: dict[str, Any] = {}
        for course, (text, *_) in zip(self.courses, batch, strict=True):
            params |= course.back.model.init(key, *course.back.batch(text.streams, text.tokens, text.tokens))["params"]
        return self.supervised.starting_from(params)

    def step(
        self, state: TrainState, batch: Batch | list[list[Unpaired]], key: Array
    ) -> tuple[TrainState, dict[str, Array]]:
        if isinstance(batch, Batch):
            return self.supervised.step(state, batch, key)
        sums = []
        for number, (course, texts) in enumerate(zip(self.courses, batch, strict=True)):
            state, found = self._learn(state, course, texts, jax.random.fold_in(key, number))
            sums.append(found)
        return state._replace(step=state.step + 1), jax.tree.map(lambda *parts: jnp.stack(parts).sum(), *sums)

    def weights(self, state: TrainState) -> Any:
        return self.supervised.weights(state)

    def _learn(
        self, state: TrainState, course: Course, texts: Sequence[Unpaired], key: Array
    ) -> tuple[TrainState, dict[str, Array]]:
        """An update for each objective. They differ only in their sources, so one compiled update serves all."""
        noise_keys, dropout_keys = jax.random.split(key, (2, len(texts)))
        lessons = [
            self._lesson(gathered(self.weights(state)), course, *parts)
            for parts in zip(self.objectives, texts, noise_keys, strict=True)
        ]
        task = dataclasses.replace(self.supervised, model=course.back.model)

        def update(state: TrainState, lesson: tuple[Batch, Array]) -> tuple[TrainState, dict[str, Array]]:
            after, sums = task.step(state, *lesson)
            return after._replace(step=state.step), sums

        # Another language's decoder stands still, and so does what the optimiser knows of it.
        idle = getattr(course.back.model, "idle", None)

        def holds_idle(node: Any) -> bool:
            return isinstance(node, dict) and idle in node

        def without_idle(node: Any) -> Any:
            return {name: part for name, part in node.items() if name != idle} if holds_idle(node) else node

        stacked = jax.tree.map(lambda *arrays: jnp.stack(arrays), *lessons), dropout_keys
        active, sums = jax.lax.scan(update, jax.tree.map(without_idle, state, is_leaf=holds_idle), stacked)
        merged = jax.tree.map(lambda old, new: old | new if holds_idle(old) else new, state, active, is_leaf=holds_idle)
        return merged, sums

    def _lesson(self, params: Any, course: Course, objective: str, text: Unpaired, key: Array) -> Batch:
        if objective == "denoise":
            room = course.width(text) - text.tokens.shape[1] if len(self.objectives) > 1 else 0
            tags, source = course.own_tags, jnp.pad(text.tokens, ((0, 0), (0, room)))
        else:
            seed = jax.random.bits(jax.random.fold_in(key, 1))
            tags, source = course.back.tags, course.translated(params, text, self.temperature, seed).tokens
        return course.back.batch(jnp.asarray(tags)[text.streams], NOISES[self.noise](source, key), text.tokens)
