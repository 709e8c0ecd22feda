"""Beam search for any neural model, as one `while_loop`. Greedy decoding is a beam of 1."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from xljax.data.symbols import BOS, EOS, PAD

_BLOCK = 32


class DecoderState(NamedTuple):
    """What a model carries from one position to the next."""

    beams: Any  # arrays of [batch, beam, ...], which follow their hypotheses
    shared: Any = None  # arrays that the search leaves where they are


# (state, the previous tokens [batch, beam], position) -> (logits [batch, beam, vocabulary], state)
Step = Callable[[DecoderState, Array, Array], tuple[Array, DecoderState]]


class Hypotheses(NamedTuple):
    """Best first. Each ends in EOS, then PAD; a place that no hypothesis filled scores -inf."""

    tokens: Int[Array, "batch beam len"]
    scores: Float[Array, "batch beam"]


class _Search(NamedTuple):
    position: Array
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
    state: DecoderState,
    limits: Int[Array, " batch"],
    *,
    beam: int,
    length: int,
    alpha: float = 1.0,
    allowed: Bool[Array, "batch vocabulary"] | None = None,
) -> Hypotheses:
    """Decodes at most `limits` tokens a row, EOS included; `length` is the static bound on those.

    A row's result depends on no other row. A row whose limit is 0 is skipped.
    """
    batch = limits.shape[0]
    limits = jnp.minimum(limits, length)
    nothing = Hypotheses(jnp.full((batch, beam, length), PAD), jnp.full((batch, beam), -jnp.inf, jnp.float32))

    def advance(search: _Search) -> _Search:
        position = search.position
        logits, state = step(search.state, search.previous, position)
        scores = (search.live.scores - jax.nn.logsumexp(logits, axis=-1))[..., None] + logits
        words = jnp.arange(logits.shape[-1])
        continues = (words != PAD) & (words != BOS) & (words != EOS) & (position + 1 < limits[:, None])
        if allowed is not None:
            continues &= allowed
        best, parents, tokens = _top_extensions(jnp.where(continues[:, None], scores, -jnp.inf), beam)

        # A hypothesis may end only where EOS ranks among the best `beam` candidates.
        endings = scores[..., EOS]
        threshold = jax.lax.top_k(jnp.concatenate([best, endings], axis=1), beam)[0][:, -1:]
        endings = jnp.where((endings >= threshold) & ~search.done[:, None], endings, -jnp.inf)
        penalty = length_penalty(position + 1, alpha)
        ended = Hypotheses(search.live.tokens.at[:, :, position].set(EOS), endings / penalty)
        pooled = jax.tree.map(lambda *pools: jnp.concatenate(pools, axis=1), search.finished, ended)
        finished = _select(pooled, jax.lax.top_k(pooled.scores, beam)[1])

        hopeless = best[:, 0] / length_penalty(limits, alpha) <= finished.scores[:, 0]
        outranked = jnp.isfinite(finished.scores[:, -1]) & (best[:, 0] / penalty <= finished.scores[:, 0])
        live = Hypotheses(_select(search.live.tokens, parents).at[:, :, position].set(tokens), best)
        state = state._replace(beams=_select(state.beams, parents))
        return _Search(position + 1, tokens, live, finished, search.done | hopeless | outranked, state)

    one_beam = nothing._replace(scores=nothing.scores.at[:, 0].set(0))
    start = _Search(jnp.int32(0), jnp.full((batch, beam), BOS, jnp.int32), one_beam, nothing, limits == 0, state)
    return jax.lax.while_loop(lambda search: ~search.done.all() & (search.position < length), advance, start).finished


def _select(tree: Any, beams: Int[Array, "batch beam"]) -> Any:
    return jax.tree.map(lambda array: jax.vmap(lambda row, chosen: row[chosen])(array, beams), tree)


def _top_extensions(scores: Float[Array, "batch beam vocabulary"], count: int) -> tuple[Array, Array, Array]:
    """The best scores, with their beams and tokens.

    `max` is far cheaper than `top_k`, and the best `count` entries lie in the `count` blocks with the best maxima.
    """
    batch, _, vocabulary = scores.shape
    scores = jnp.pad(scores, ((0, 0), (0, 0), (0, -vocabulary % _BLOCK)), constant_values=-jnp.inf)
    blocks = scores.reshape(batch, -1, _BLOCK)
    chosen = jax.lax.top_k(blocks.max(axis=-1), count)[1]
    best, places = jax.lax.top_k(_select(blocks, chosen).reshape(batch, -1), count)
    beams, tokens = jnp.divmod(_select(chosen, places // _BLOCK) * _BLOCK + places % _BLOCK, scores.shape[-1])
    return best, beams, jnp.minimum(tokens, vocabulary - 1)
