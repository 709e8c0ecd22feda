"""Skip-gram with subwords and negative sampling (Bojanowski et al. 2017), as a task for the one loop.

Two of fastText's draws are replaced by their expectations or cheaper estimates. A neighbour is weighted by
the chance that a random window reaches it. Negatives are the batch's own words, in random groups, weighted
so that they follow the noise distribution; that makes them a matrix product.
"""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from xljax.embeddings.windows import ENTRY_RUN, GROUP, Windows
from xljax.runtime.hardware import on_cpu
from xljax.runtime.matmul import matmul

_LANES = 16


class Tables(NamedTuple):
    subwords: Float[Array, "rows dim"]
    contexts: Float[Array, "words dim"]
    step: Array
    total_steps: Array


@dataclasses.dataclass(frozen=True)
class SkipGram:
    words: int
    rows: int
    dim: int
    window: int = 5
    negatives: int = 5
    learning_rate: float = 0.05
    longest_move: float = 0.4
    frequency_bias: bool = True
    precision: str = "float32"

    def init(self, key: Array, batch: Windows) -> Tables:
        subwords = jax.random.uniform(key, (self.rows, self.dim), minval=-1, maxval=1) / self.dim
        return Tables(subwords, jnp.zeros((self.words, self.dim)), jnp.int32(0), jnp.int32(2**31 - 1))

    def weights(self, state: Tables) -> tuple[()]:
        """There is no dev set to choose by, so nothing is kept but the last state."""
        return ()

    def step(self, state: Tables, batch: Windows, key: Array) -> tuple[Tables, dict[str, Array]]:
        pieces = _weighted_rows(state.subwords, batch.piece_rows.T, batch.piece_shares.T)
        centres = _sum_by(batch.piece_slots, pieces, len(batch.words))
        contexts = _rows(state.contexts, batch.words)
        # The score of a pair that meets by chance, which the vectors then need not learn (Melamud et al. 2017).
        bias = self.frequency_bias * (batch.log_odds - jnp.log(self.negatives))
        loss, pairs, *pulls = self._attract(centres, contexts, bias, batch)
        noise_loss, *pushes = self._repel(centres, contexts, bias, self.negatives * pairs, batch.as_negative, key)
        left = 1 - state.step / state.total_steps
        centre_moves, context_moves = (left * self._move(pull - push) for pull, push in zip(pulls, pushes, strict=True))
        state = state._replace(
            subwords=_spread(state.subwords, centre_moves, batch),
            contexts=state.contexts.at[batch.words].add(context_moves, mode="promise_in_bounds"),
            step=state.step + 1,
        )
        return state, {"loss": loss + noise_loss, "tokens": (batch.lines > 0).sum()}

    def _move(self, descent: Array) -> Array:
        """Plain SGD for a rare word. A frequent one's hundreds of updates, all made at once, would overshoot."""
        squares = jnp.square(descent).sum(axis=1, keepdims=True)
        return descent * jax.lax.rsqrt(self.learning_rate**-2 + squares / self.longest_move**2)

    def _attract(self, centres: Array, contexts: Array, bias: Array, batch: Windows) -> tuple[Array, ...]:
        """The neighbours' loss, each word's count of them, and the descent for centres and for contexts."""
        offsets = [offset for offset in range(-self.window, self.window + 1) if offset]
        reach = jnp.array([1 - (abs(offset) - 1) / self.window for offset in offsets])[:, None]
        neighbours = jnp.stack([_shifted(batch.text, offset) for offset in offsets])
        in_line = jnp.stack([_shifted(batch.lines, offset) == batch.lines for offset in offsets]) & (batch.lines > 0)
        predictors = jnp.stack([_shifted(batch.centres, offset) for offset in offsets])
        neighbours, predictors, weights = jax.lax.optimization_barrier((neighbours, predictors, reach * in_line))
        scores = _pair_dots(centres, batch.centres, contexts, neighbours.T).T + _rows(bias, neighbours)
        pulls = weights * jax.nn.sigmoid(-scores)
        # The pull on a position as a context is in its neighbour's column, at the opposite offset.
        mirrored = jnp.stack([_shifted(pulls[-1 - at], offset) for at, offset in enumerate(offsets)])
        pulls, mirrored = jax.lax.optimization_barrier((pulls, mirrored))
        return (
            (weights * jax.nn.softplus(-scores)).sum(),
            _sum_by(batch.centres, weights.sum(axis=0), len(centres)),
            _sum_by(batch.centres, _weighted_rows(contexts, neighbours, pulls), len(centres)),
            _sum_by(batch.text, _weighted_rows(centres, predictors, mirrored), len(centres)),
        )

    def _repel(
        self, centres: Array, contexts: Array, bias: Array, draws: Array, noise: Array, key: Array
    ) -> tuple[Array, ...]:
        """The negatives' loss and its gradients. `draws` is how many negatives each word is owed."""
        groups = len(centres) // GROUP
        (left, left_places), (right, right_places) = (_dealt(GROUP, groups, part) for part in jax.random.split(key))
        products = functools.partial(matmul, dtype=self.precision, transpose=True)
        scores, backward = jax.vjp(products, _rows(centres, left), _rows(contexts, right))
        scores += bias[right][:, None]
        # A centre meets a context in one batch out of `groups`.
        weights = groups * draws[left][:, :, None] * noise[right][:, None]
        on_left, on_right = (push.reshape(centres.shape) for push in backward(weights * jax.nn.sigmoid(scores)))
        return (weights * jax.nn.softplus(scores)).sum(), _rows(on_left, left_places), _rows(on_right, right_places)


def _spread(subwords: Array, moves: Array, batch: Windows) -> Array:
    """As in fastText, a row takes its word's whole move, and not just its share."""

    def add(table: Array, part: list[Array]) -> tuple[Array, None]:
        rows, slots, rates = part
        return table.at[rows].add(rates[:, None] * _rows(moves, slots), mode="promise_in_bounds"), None

    # XLA writes out every row's move before it adds any, so a CPU takes as many at a time as its cache holds.
    run = ENTRY_RUN if on_cpu() else len(batch.entry_rows)
    parts = [column.reshape(-1, run) for column in (batch.entry_rows, batch.entry_slots, batch.entry_rates)]
    return jax.lax.scan(add, subwords, parts)[0]


def _dealt(size: int, groups: int, key: Array) -> tuple[Int[Array, "groups size"], Int[Array, " slots"]]:
    """Random groups of slots, and each slot's place among them. A group has one from each band of frequency."""
    turns, band, group = jax.random.randint(key, (size,), 0, groups), jnp.arange(size), jnp.arange(groups)
    members = band * groups + (group[:, None] + turns) % groups
    places = (group - turns[:, None]) % groups * size + band[:, None]
    return jax.lax.optimization_barrier((members, places.ravel()))


def _rows(table: Array, index: Array) -> Array:
    return table.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _sum_by(slots: Array, values: Array, size: int) -> Array:
    return jax.ops.segment_sum(values, slots, size, mode="promise_in_bounds")


def _shifted(row: Array, offset: int) -> Array:
    """Place i holds row[i + offset], or zero."""
    return jax.lax.pad(row, jnp.zeros((), row.dtype), [(-offset, offset, 0)])


def _weighted_rows(table: Array, index: Int[Array, "terms n"], weights: Float[Array, "terms n"]) -> Array:
    # Unrolled, this is one fused pass; as a reduction, XLA first writes every gathered row to memory.
    return jnp.asarray(sum(weight[:, None] * _rows(table, rows) for rows, weight in zip(index, weights, strict=True)))


def _pair_dots(left: Array, at: Int[Array, " n"], right: Array, others: Int[Array, "n k"]) -> Float[Array, "n k"]:
    """`left[at[i]] · right[others[i, j]]`, summed lane by lane for the same reason."""
    left, right = (jnp.pad(table, [(0, 0), (0, -table.shape[1] % _LANES)]) for table in (left, right))
    shape = others.shape
    left, right, at, others = jax.lax.optimization_barrier((left, right, at.repeat(shape[1]), others.ravel()))
    lanes = sum(
        _rows(left[:, start : start + _LANES], at) * _rows(right[:, start : start + _LANES], others)
        for start in range(0, left.shape[1], _LANES)
    )
    flat = jax.lax.optimization_barrier(lanes).reshape(-1, _LANES)
    return jnp.matmul(flat, jnp.ones((_LANES, 1)), precision="highest").reshape(shape)
