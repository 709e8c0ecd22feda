"""Procrustes and CSLS under your own `jit` and `vmap`: how many seed pairs does a noisy rotation need?"""

import jax
import jax.numpy as jnp

from xljax.embeddings import csls, procrustes

WORDS, DIM = 1000, 32

keys = jax.random.split(jax.random.key(0), 3)
source = jax.random.normal(keys[0], (WORDS, DIM))
target = source @ jax.random.orthogonal(keys[1], DIM) + 0.3 * jax.random.normal(keys[2], (WORDS, DIM))


@jax.jit
@jax.vmap
def precision(seeds):
    known = (jnp.arange(WORDS) < seeds)[:, None]
    nearest = csls(source @ procrustes(source * known, target), target).indices[:, 0]
    return jnp.mean(nearest == jnp.arange(WORDS))


sizes = jnp.array([4, 16, 64])
for seeds, share in zip(sizes, precision(sizes), strict=True):
    print(f"{seeds} seed pairs, right: {share:.0%}")
