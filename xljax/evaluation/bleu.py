"""BLEU on token ids, on the device. The statistics add up across batches and devices."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

ORDER = 4
REFERENCE_LENGTH = 1  # its place among the statistics


def bleu_statistics(
    hypotheses: Int[Array, "batch hyp"],
    hypothesis_lengths: Int[Array, " batch"],
    references: Int[Array, "batch ref"],
    reference_lengths: Int[Array, " batch"],
) -> Int[Array, " 10"]:
    """Both lengths, then the matches and the totals for each order, as sacreBLEU lays them out."""
    in_hypothesis = jnp.arange(hypotheses.shape[1]) < hypothesis_lengths[:, None]
    in_reference = jnp.arange(references.shape[1]) < reference_lengths[:, None]
    # [b, i, j]: the n-gram that ends at i in the hypothesis also ends at j in the reference (or in itself).
    shared = (hypotheses[:, :, None] == references[:, None]) & in_hypothesis[:, :, None] & in_reference[:, None]
    repeated = jnp.tril(hypotheses[:, :, None] == hypotheses[:, None], -1)
    matches, totals = [], []
    for n in range(ORDER):
        # The k-th occurrence of an n-gram matches if the reference has at least k.
        matches.append(jnp.sum(repeated.sum(-1) < shared.sum(-1)))
        totals.append(jnp.maximum(hypothesis_lengths - n, 0).sum())
        shared, repeated = _one_longer(shared), _one_longer(repeated)
    return jnp.stack([hypothesis_lengths.sum(), reference_lengths.sum(), *matches, *totals])


def _one_longer(equal: Array) -> Array:
    return equal & jnp.pad(equal, ((0, 0), (1, 0), (1, 0)))[:, :-1, :-1]


def bleu_from_statistics(statistics: Int[Array, " 10"]) -> Float[Array, ""]:
    """Corpus BLEU from 0 to 100, with sacreBLEU's default smoothing."""
    length, reference_length = statistics[0], statistics[REFERENCE_LENGTH]
    matches, totals = statistics[2 : 2 + ORDER], statistics[2 + ORDER :]
    smoothed = jnp.where(matches > 0, matches, 0.5 ** jnp.cumsum(matches == 0))
    brevity = jnp.minimum(0, 1 - reference_length / jnp.maximum(length, 1))
    score = 100 * jnp.exp(brevity + jnp.log(smoothed / jnp.maximum(totals, 1)).mean())
    return jnp.where((matches[0] > 0) & (totals[-1] > 0), score, 0)
