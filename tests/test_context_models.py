import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from reference import recurrent

from xljax.data.batch import Collator, Example
from xljax.data.symbols import EOS, PAD, SEPARATOR
from xljax.decoding import forced
from xljax.decoding.search import search
from xljax.models import Recurrent, Transformer
from xljax.models.combiners import COMBINERS, CombinerWeights, combine
from xljax.models.recurrence import plain_dot, recur
from xljax.training.translation import loss_sums

WORDS = 12
FIRST = Example(np.array([4, 5, 6, EOS]), np.array([7, 8, EOS]), context=np.array([9, 10, SEPARATOR, 4, SEPARATOR]))
SECOND = Example(np.array([9, 10, EOS]), np.array([11, 4, 5, 6, EOS]), context=np.array([], int))
ROWS, WIDTHS = [[FIRST], [SECOND, FIRST], []], (9, 10, 7)
COLLATE = Collator(np.zeros(WORDS), has_context=True)


def randomised(shapes):
    rng = np.random.default_rng(1)
    return jax.tree.map(lambda leaf: (0.4 * rng.normal(size=leaf.shape)).astype(np.float32), shapes)


@functools.cache
def build(family, kind):
    if family == "lstm":
        model = Recurrent(WORDS, width=8, context=kind)
    else:
        model = Transformer(WORDS, width=8, ffn=8, heads=2, encoder_layers=1, decoder_layers=1, context=kind)
    return model, randomised(jax.eval_shape(model.init, jax.random.key(0), *batch_for(kind))["params"])


def batch_for(kind, rows=ROWS, widths=WIDTHS):
    batch = COLLATE(rows, widths)
    return batch if kind in COMBINERS else batch._replace(context=None)


@pytest.mark.parametrize("kind", COMBINERS)
def test_each_combiner_follows_its_equations(kind):
    weights = CombinerWeights(kind, 6)
    params = randomised(jax.eval_shape(weights.init, jax.random.key(0)))
    c1, c2, z = np.random.default_rng(0).normal(size=(3, 5, 6)).astype(np.float32)
    matrices, vectors = weights.apply(params)
    found = combine(kind, plain_dot(matrices, jnp.float32), vectors, c1, c2, z)
    expected = [recurrent.combined(kind, params["params"], *row) for row in zip(c1, c2, z, strict=True)]
    np.testing.assert_allclose(found, expected, atol=1e-5)

    (matrices, vectors), _ = weights.init_with_output(jax.random.key(0))
    np.testing.assert_allclose(combine(kind, plain_dot(matrices, jnp.float32), vectors, c1, c2, z), c2, atol=1e-6)


@pytest.mark.parametrize("kind", ["none", *COMBINERS])
def test_the_packed_lstm_follows_its_equations(kind):
    model, params = build("lstm", kind)
    logits = np.asarray(jax.jit(model.apply)({"params": params}, *batch_for(kind)))
    for found, example in ((logits[0, :3], FIRST), (logits[1, :5], SECOND), (logits[1, 5:8], FIRST)):
        np.testing.assert_allclose(found, recurrent.logits(params, kind, example), atol=2e-5)


@pytest.mark.parametrize("kind", ["single", "gate"])
def test_the_transformer_reads_its_own_context_and_no_other(kind):
    def logits(*row):
        if kind == "single":
            row = [example._replace(source=np.r_[example.context, example.source]) for example in row]
        return np.asarray(apply({"params": params}, *batch_for(kind, [row], (14, 10, 7))))[0]

    model, params = build("transformer", kind)
    apply = jax.jit(model.apply)
    np.testing.assert_allclose(logits(SECOND, FIRST)[:8], np.r_[logits(SECOND)[:5], logits(FIRST)[:3]], atol=2e-5)
    assert np.abs(logits(FIRST) - logits(FIRST._replace(context=FIRST.context[3:])))[:3].max() > 1e-3


@pytest.mark.parametrize("family", ["lstm", "transformer"])
@pytest.mark.parametrize("kind", COMBINERS)
def test_an_empty_context_gives_finite_gradients_and_none_for_its_encoder(family, kind):
    model, params = build(family, kind)
    batch = batch_for(kind, [[SECOND], []])
    grads = jax.jit(jax.grad(lambda p: loss_sums(model, p, batch, jax.random.key(0))["loss"]))(params)
    assert all(np.isfinite(grad).all() for grad in jax.tree.leaves(grads)) and np.any(grads["embedding"])
    unused = jax.tree.leaves([grad for name, grad in grads.items() if name.startswith("context_encoder")])
    assert unused and not any(map(np.any, unused))


def test_the_lstm_trains_and_searches_in_bfloat16():
    model, params = build("lstm", "hierarchical")
    half, batch = model.clone(dtype="bfloat16"), batch_for("hierarchical", [[FIRST], [SECOND]])
    ours, exact = (
        ravel_pytree(jax.jit(jax.grad(lambda p, m=m: loss_sums(m, p, batch)["loss"]))(params))[0] for m in (half, model)
    )
    assert np.linalg.norm(ours - exact) < 0.1 * np.linalg.norm(exact)
    assert np.isfinite(search(half, params, batch, np.ones(WORDS, bool), beam=1, alpha=0.0, ratio=1.0).scores).all()


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("bfloat16", 0.05)])
def test_the_recurrence_has_a_plain_scans_gradients(dtype, tolerance):
    def cell(dot, bias, carry, x):
        carry = jnp.tanh(dot("shared", carry) + x + bias)
        return carry, dot("own", carry) * carry[..., :1]

    def plain(cell, dtype, matrices, bias, carry, inputs):
        return jax.lax.scan(functools.partial(cell, lambda name, x: x @ matrices[name], bias), carry, inputs)[1]

    shapes = {"shared": np.zeros((4, 4)), "own": np.zeros((3, 4, 5))}, np.zeros(4), np.zeros((3, 2, 4))
    arguments = randomised((*shapes, np.zeros((6, 3, 2, 4))))
    ours, expected = (
        jax.grad(lambda given, scan=scan: jnp.sum(jnp.sin(scan(cell, dtype, *given))))(arguments)
        for scan in (recur, plain)
    )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=tolerance), ours, expected)


@pytest.mark.parametrize(("family", "kind"), [("lstm", "hierarchical"), ("transformer", "concat")])
def test_beam_scores_equal_forced_scores(family, kind):
    model, params = build(family, kind)
    batch = batch_for(kind, [[FIRST], [SECOND]])
    found = jax.device_get(search(model, params, batch, np.ones(WORDS, bool), beam=3, alpha=2.0, ratio=1.0))
    rows = [
        [example._replace(target=tokens[tokens != PAD])]
        for example, beams in zip((FIRST, SECOND), found.tokens, strict=True)
        for tokens in beams
    ]
    lengths = np.array([len(row[0].target) for row in rows])
    batch = batch_for(kind, rows, (9, 20, 7))
    scores = np.sum(forced.log_probabilities(model, params, batch) * (batch.target.segments > 0), axis=1)
    assert lengths.max() > 5 and SEPARATOR not in found.tokens
    expected = np.where(lengths > 0, scores / ((5 + lengths) / 6) ** 2, -np.inf)
    np.testing.assert_allclose(found.scores.ravel(), expected, rtol=1e-4)
