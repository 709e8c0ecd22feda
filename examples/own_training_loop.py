"""Our Transformer and beam search inside your own loop. It learns to write six numbers backwards."""

import functools

import jax
import jax.numpy as jnp
import optax

from xljax.data.symbols import EOS
from xljax.decoding.beam import beam_search
from xljax.models import Transformer

FIRST, VOCABULARY, LENGTH = 4, 14, 6  # the ids below 4 are padding and other symbols
STEPS = 400

model = Transformer(VOCABULARY, width=32, ffn=64, encoder_layers=1, decoder_layers=1, dropout=0, embedding_dropout=0)
optimizer = optax.adam(optax.cosine_decay_schedule(0.01, STEPS))


def pairs(key, rows):
    words, ends = jax.random.randint(key, (rows, LENGTH), FIRST, VOCABULARY), jnp.full((rows, 1), EOS)
    return jnp.hstack([words, ends]), jnp.hstack([words[:, ::-1], ends])


@jax.jit
def train_step(variables, state, key):
    source, target = pairs(key, 64)

    def loss(variables):
        logits = model.apply(variables, source, target)
        return optax.softmax_cross_entropy_with_integer_labels(logits, target).mean()

    updates, state = optimizer.update(jax.grad(loss)(variables), state)
    return optax.apply_updates(variables, updates), state


@jax.jit
def translate(variables, source):
    apply, beam, length = functools.partial(model.apply, variables), 3, LENGTH + 1
    memories = apply(source, method="encode")
    state = apply(memories, beam, length, method="init_state")
    step, limits = functools.partial(apply, method="step"), jnp.full(len(source), length)
    return beam_search(step, memories, state, limits, beam=beam, length=length).tokens[:, 0]


source, target = pairs(jax.random.key(0), 100)
variables = jax.jit(model.init)(jax.random.key(1), source, target)
state = optimizer.init(variables)
for key in jax.random.split(jax.random.key(2), STEPS):
    variables, state = train_step(variables, state, key)
output = translate(variables, source)
print(source[0, :-1], "→", output[0, :-1])
print(f"right: {(output == target).all(axis=1).mean():.0%}")
