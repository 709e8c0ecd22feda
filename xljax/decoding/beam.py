"""Beam search for any neural model, as one `while_loop`. Greedy decoding is a beam of 1."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from xljax.data.symbols import BOS, EOS, PAD
from xljax.runtime.hardware import device_count

_BLOCK = 32
_STRIDE = 4  # positions between regroupings


class DecoderState(NamedTuple):
    """What a model carries from one position to the next."""

    beams: Any  # arrays of [batch, beam, ...], which follow their hypotheses
    shared: Any = None  # arrays that the search leaves where they are
    rows: Array | None = None  # which rows of `shared` the beams are, if not all; one past the end is none


# (memories, state, the previous tokens [batch, beam], position) -> (logits [batch, beam, vocabulary], state)
Step = Callable[[Any, DecoderState, Array, Array], tuple[Array, DecoderState]]


class Hypotheses(NamedTuple):
    """Best first. Each ends in EOS, then PAD; a place that no hypothesis filled scores -inf."""

    tokens: Int[Array, "batch beam len"]
    scores: Float[Array, "batch beam"]


class _Search(NamedTuple):
    previous: Array
    live: Hypotheses  # scored by log-probability
    finished: Hypotheses  # scored by log-probability over the length penalty
    done: Array
    state: DecoderState


def length_penalty(length: Array, alpha: float) -> Array:
    """Wu et al. 2016."""
    return ((5 + length) / 6) ** alpha


def beam_search(
    step: Step,
    memories: Any,
    state: DecoderState,
    limits: Int[Array, " batch"],
    *,
    beam: int,
    length: int,
    alpha: float = 1.0,
    allowed: Bool[Array, " vocabulary"] | None = None,
    group: int = 0,
    count: int = 1,
) -> Hypotheses:
    """Decodes at most `limits` tokens a row, EOS included; `length` is the static bound on those.

    A row's result depends on no other row. A row whose limit is 0 is skipped. `memories` are arrays of
    [batch, ...]. With `group`, unfinished rows are advanced that many at a time, and finished ones cost
    nothing. A row goes on until its `count` best are settled.
    """
    batch = limits.shape[0]
    limits = jnp.minimum(limits, length)
    nothing = Hypotheses(jnp.full((batch, beam, length), PAD), jnp.full((batch, beam), -jnp.inf, jnp.float32))

    def advance(search: _Search, memories: Any, limits: Array, position: Array) -> _Search:
        logits, state = step(memories, search.state, search.previous, position)
        bases = search.live.scores - jax.nn.logsumexp(logits, axis=-1)
        words = jnp.arange(logits.shape[-1])
        continues = (words != PAD) & (words != BOS) & (words != EOS) & (True if allowed is None else allowed)
        best, parents, tokens = _top_extensions(logits, bases, continues)
        best = jnp.where(position + 1 < limits[:, None], best, -jnp.inf)

        # A hypothesis may end only where EOS ranks among the best `beam` candidates.
        endings = bases + logits[..., EOS]
        threshold = _top(jnp.concatenate([best, endings], axis=1), beam)[0][:, -1:]
        endings = jnp.where((endings >= threshold) & ~search.done[:, None], endings, -jnp.inf)
        penalty = length_penalty(position + 1, alpha)
        ended = Hypotheses(search.live.tokens.at[:, :, position].set(EOS), endings / penalty)
        pooled = jax.tree.map(lambda *pools: jnp.concatenate(pools, axis=1), search.finished, ended)
        finished = _select(pooled, _top(pooled.scores, beam)[1])

        to_beat = finished.scores[:, count - 1]
        hopeless = best[:, 0] / length_penalty(limits, alpha) <= to_beat
        outranked = jnp.isfinite(finished.scores[:, -1]) & (best[:, 0] / penalty <= to_beat)
        live = Hypotheses(_select(search.live.tokens, parents).at[:, :, position].set(tokens), best)
        state = state._replace(beams=_select(state.beams, parents), rows=search.state.rows)
        return _Search(tokens, live, finished, search.done | hopeless | outranked, state)

    def advance_until(
        stop: Array | int, position: Array, search: _Search, memories: Any, limits: Array
    ) -> tuple[Array, _Search]:
        return jax.lax.while_loop(
            lambda at: ~at[1].done.all() & (at[0] < stop),
            lambda at: (at[0] + 1, advance(at[1], memories, limits, at[0])),
            (position, search),
        )

    def advance_in_groups(at: tuple[Array, _Search]) -> tuple[Array, _Search]:
        position, search = at
        # Unfinished rows first. Those that fill up the last group are finished, or past the end.
        groups = jnp.pad(jnp.argsort(search.done), (0, -batch % group), constant_values=batch).reshape(-1, group)

        def advance_group(index: Array, search: _Search) -> _Search:
            rows, shared = groups[index], search.state.shared
            search = _with_shared(search, None)
            part, *read = jax.tree.map(lambda array: array.at[rows].get(mode="clip"), (search, memories, limits))
            _, moved = advance_until(
                jnp.minimum(position + _STRIDE, length), position, _with_shared(part, shared, rows), *read
            )
            search = jax.tree.map(
                lambda old, new: old.at[rows].set(new, mode="drop"), search, _with_shared(moved, None)
            )
            return _with_shared(search, moved.state.shared)

        return position + _STRIDE, jax.lax.fori_loop(0, -(jnp.sum(~search.done) // -group), advance_group, search)

    one_beam = nothing._replace(scores=nothing.scores.at[:, 0].set(0))
    start = jnp.int32(0), _Search(jnp.full((batch, beam), BOS, jnp.int32), one_beam, nothing, limits == 0, state)
    if not 0 < group < batch:
        return advance_until(length, *start, memories, limits)[1].finished
    return jax.lax.while_loop(lambda at: ~at[1].done.all() & (at[0] < length), advance_in_groups, start)[1].finished


def _with_shared(search: _Search, shared: Any, rows: Array | None = None) -> _Search:
    return search._replace(state=search.state._replace(shared=shared, rows=rows))


def _top(scores: Float[Array, "batch n"], count: int) -> tuple[Array, Array]:
    # XLA may gather every device's rows for `top_k`, and greedy search runs on the whole mesh.
    if count == 1 and device_count() > 1:
        return scores.max(axis=1, keepdims=True), scores.argmax(axis=1, keepdims=True)
    return jax.lax.top_k(scores, count)


def _select(tree: Any, beams: Int[Array, "batch beam"]) -> Any:
    return jax.tree.map(lambda array: jax.vmap(lambda row, chosen: row[chosen])(array, beams), tree)


def _top_extensions(
    logits: Float[Array, "batch beam vocabulary"],
    bases: Float[Array, "batch beam"],
    allowed: Bool[Array, " vocabulary"],
) -> tuple[Array, Array, Array]:
    """A beam's worth of the best sums of a base and a logit, with their beams and tokens.

    `max` is far cheaper than `top_k`, and the best n entries lie in the n blocks with the best maxima.
    So the logits are read once, and only those blocks are looked at again.
    """
    batch, beam, vocabulary = logits.shape
    padding = ((0, 0), (0, 0), (0, -vocabulary % _BLOCK))
    masked = jnp.pad(logits + jnp.where(allowed, 0, -jnp.inf), padding, constant_values=-jnp.inf)
    peaks = masked.reshape(batch, beam, -1, _BLOCK).max(axis=-1) + bases[..., None]
    beams, blocks = jnp.divmod(_top(peaks.reshape(batch, -1), beam)[1], peaks.shape[-1])
    places = blocks[..., None] * _BLOCK + jnp.arange(_BLOCK)
    words = jnp.minimum(places, vocabulary - 1)
    scores = (
        jax.vmap(lambda row, *index: row[index])(logits, beams[..., None], words) + _select(bases, beams)[..., None]
    )
    scores = jnp.where((places < vocabulary) & allowed[words], scores, -jnp.inf)
    best, chosen = _top(scores.reshape(batch, -1), beam)
    return best, _select(beams, chosen // _BLOCK), _select(words.reshape(batch, -1), chosen)
