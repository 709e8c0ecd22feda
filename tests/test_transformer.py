import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from xljax.data.batch import BertPieces, BertReader, Collator, Example
from xljax.data.symbols import BOS, EOS, PAD
from xljax.decoding.beam import DecoderState, beam_search
from xljax.decoding.search import search
from xljax.models import Transformer
from xljax.models.fusion import drop_net
from xljax.models.layers import Noise

KINDS = [("modern", "embedding"), ("classic", "attention")]
WORDS = 12
BERT_TABLE = np.random.default_rng(0).normal(size=(WORDS, 6)).astype(np.float32)


def batch_of(rows, widths):
    def example(source, target):
        source = np.array(source)
        return Example(source, np.array(target, int), BertPieces(source[::-1], np.ones_like(source)))

    collate = Collator(
        np.ones(WORDS, np.int32),
        BertReader(BERT_TABLE.shape[1], lambda sentences: [BERT_TABLE[ids] for ids in sentences]),
    )
    return collate([[example(*pair) for pair in row] for row in rows], widths)


@functools.cache
def build(style, fusion):
    model = Transformer(
        WORDS, width=16, ffn=24, heads=2, encoder_layers=1, decoder_layers=2, style=style, fusion=fusion
    )
    shapes = jax.eval_shape(model.init, jax.random.key(0), *batch_of([[([4], [4])]], (2, 2, 2)))["params"]
    # Random throughout, since a new model's branches are zero and would hide faults.
    rng = np.random.default_rng(1)
    return model, jax.tree.map(
        lambda s: (0.3 * rng.normal(size=s.shape) + (s.ndim == 1) * 0.8).astype(np.float32), shapes
    )


def log_probabilities(model, params, batch):
    logits = jax.jit(model.apply)({"params": params}, *batch)
    chosen = np.take_along_axis(np.asarray(jax.nn.log_softmax(logits)), batch.target.tokens[..., None], -1)[..., 0]
    return chosen * (batch.target.segments > 0)


@pytest.mark.parametrize("kind", KINDS)
def test_padding_and_packing_change_nothing(kind):
    first, second = ([4, 5, 6, EOS], [7, 8, EOS]), ([9, 10, EOS], [11, 4, 5, 6, EOS])
    alone = log_probabilities(*build(*kind), batch_of([[first]], (4, 3, 4)))
    together = log_probabilities(*build(*kind), batch_of([[first], [second, first], []], (11, 13, 9)))
    np.testing.assert_allclose(together[0, :3], alone[0], atol=2e-5)
    np.testing.assert_allclose(together[1, 5:8], alone[0], atol=2e-5)
    assert np.isfinite(together).all()


@pytest.mark.parametrize("kind", KINDS)
def test_beam_scores_equal_teacher_forced_scores(kind):
    model, params = build(*kind)
    sources = [[4, 5, 6, 7, 8, 9, EOS], [10, EOS]]
    # A strong length reward makes the hypotheses long enough to span several chunks of the cache.
    batch = batch_of([[(source, [])] for source in sources], (8, 0, 8))
    found = jax.device_get(search(model, params, batch, np.ones(WORDS, bool), beam=3, alpha=2.0, ratio=4.0))
    rows = [[(source, row[row != PAD])] for source, beams in zip(sources, found.tokens, strict=True) for row in beams]
    lengths = np.array([len(row[0][1]) for row in rows])
    forced = log_probabilities(model, params, batch_of(rows, (8, 48, 8))).sum(axis=1)
    assert lengths.max() > 16
    np.testing.assert_allclose(found.scores.ravel(), forced / ((5 + lengths) / 6) ** 2, rtol=1e-4)


def test_a_transformers_rows_find_the_same_in_groups():
    model, params = build("modern", "embedding")
    model = model.clone(fusion="none")
    source = jnp.array(np.random.default_rng(0).integers(4, WORDS, (7, 6)))
    apply, limits = functools.partial(model.apply, {"params": params}), jnp.array([20, 3, 0, 9, 18, 20, 6])
    memories = apply(source, method="encode")

    def found(group):
        def step(*arguments):
            logits, state = apply(*arguments, method="step")
            return logits.at[..., EOS].add(-20), state  # so that rows run on into a second chunk of the cache

        state = apply(memories, 2, 20, method="init_state")
        return jax.device_get(beam_search(step, memories, state, limits, beam=2, length=20, group=group))

    whole, grouped = found(0), found(3)
    assert (whole.tokens[:, 0] != PAD).sum(axis=1).tolist() == limits.tolist()
    np.testing.assert_array_equal(grouped.tokens, whole.tokens)
    np.testing.assert_allclose(grouped.scores, whole.scores, rtol=1e-4)


def markov_search(table, limits, beam, alpha, group=0):
    """Searches a model whose logits are `table[row, two tokens back, one token back]`."""

    def step(rows, state, previous, _):
        return jnp.asarray(table)[rows, state.beams, previous], DecoderState(previous)

    rows, state = jnp.arange(len(table))[:, None], DecoderState(jnp.full((len(table), beam), BOS))
    options = {"beam": beam, "length": max(limits), "alpha": alpha, "group": group}
    return jax.device_get(beam_search(step, rows, state, jnp.array(limits), **options))


def test_regrouping_unfinished_rows_changes_nothing():
    table, limits = (
        np.random.default_rng(4).normal(size=(11, 9, 9, 9)).astype(np.float32),
        [13, 0, 2, 7] * 2 + [1, 9, 13],
    )
    whole, grouped = (markov_search(table, limits, 3, 2.0, group) for group in (0, 4))
    assert (whole.tokens != PAD).sum(axis=-1).max() > 9
    np.testing.assert_equal(grouped, whole)


@pytest.mark.parametrize("alpha", [0.0, 1.5])
def test_a_wide_beam_equals_exhaustive_search(alpha):
    table, limits = np.random.default_rng(2).normal(size=(12, 6, 6, 6)).astype(np.float32) * 2, [5, 4, 1] * 4
    found = markov_search(table, limits, 200, alpha)
    for row, limit in enumerate(limits):
        log_p = table[row] - np.log(np.exp(table[row]).sum(-1, keepdims=True))
        scores = {}
        for length in range(limit):
            for words in itertools.product((3, 4, 5), repeat=length):
                path = (BOS, BOS, *words, EOS)
                scores[path[2:]] = sum(log_p[path[i : i + 3]] for i in range(length + 1)) / ((6 + length) / 6) ** alpha
        best = max(scores, key=scores.get)
        assert tuple(found.tokens[row, 0, : len(best)]) == best
        assert found.scores[row, 0] == pytest.approx(scores[best], rel=1e-4)


def test_a_beam_of_one_is_greedy():
    table = np.random.default_rng(3).normal(size=(8, 40, 40, 40)).astype(np.float32)
    table[..., EOS] += 1.5
    found = markov_search(table, [9] * 8, 1, 1.0)
    for row in range(8):
        path = [BOS, BOS]
        while path[-1] != EOS:
            path.append(EOS if len(path) == 10 else EOS + int(table[row, path[-2], path[-1], EOS:].argmax()))
        assert found.tokens[row, 0].tolist() == path[2:] + [PAD] * (11 - len(path))


def test_the_papers_fused_model_follows_its_equations():
    model, p = build("classic", "attention")
    source, target = [4, 5, 6, EOS], [7, 8, EOS]
    batch = batch_of([[(source, target)]], (4, 3, 4))
    bert = batch.bert.states[0]

    def dense(w, x):
        return x @ w["kernel"] + w["bias"]

    def norm(w, x):
        return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * w["scale"] + w["bias"]

    def attention(out, q, k, v, causal=False):
        heads = []
        for part in (slice(0, 8), slice(8, 16)):
            weights = np.exp(q[:, part] @ k[:, part].T / np.sqrt(8))
            weights = np.tril(weights) if causal else weights
            heads.append(weights / weights.sum(-1, keepdims=True) @ v[:, part])
        return dense(out, np.hstack(heads))

    def own(w, x, causal=False):
        return attention(w["out"], *np.split(dense(w["qkv"], x), 3, -1), causal)

    def cross(w, x, memory):
        return attention(w["out"], dense(w["query"], x), *np.split(dense(w["key_value"], memory), 2, -1))

    def ffn(w, x):
        return dense(w["ffn_out"], np.maximum(dense(w["ffn_in"], x), 0))

    def embed(ids):
        angles = np.arange(len(ids))[:, None] / 10000 ** (np.arange(8) / 8)
        return p["embedding"][ids] * 4 + np.hstack([np.sin(angles), np.cos(angles)])

    x, w = embed(source), p["encoder_0"]
    x = norm(w["norms_0"], x + own(w, x) / 2 + cross(w["to_bert"], x, bert) / 2)
    x = norm(w["norms_1"], x + ffn(w, x))
    y = embed([BOS, *target[:-1]])
    for w in (p["decoder_0"], p["decoder_1"]):
        y = norm(w["norms_0"], y + own(w, y, causal=True))
        y = norm(w["norms_1"], y + cross(w["to_encoder"], y, x) / 2 + cross(w["to_bert"], y, bert) / 2)
        y = norm(w["norms_2"], y + ffn(w, y))
    np.testing.assert_allclose(jax.jit(model.apply)({"params": p}, *batch)[0], y @ p["embedding"].T, atol=1e-4)


def test_drop_net_draws_each_branch_at_its_rate():
    keys = jax.random.split(jax.random.key(0), 4000)
    shares = np.asarray(jax.vmap(lambda key: drop_net(1.0, 0.0, 0.3, Noise(key)))(keys))
    np.testing.assert_allclose([np.mean(shares == share) for share in (1, 0.5, 0)], [0.3, 0.4, 0.3], atol=0.025)


def test_dropout_masks_are_unbiased_and_independent():
    noise = Noise(jax.random.key(0))
    first, second = (np.asarray(noise.dropout(jnp.ones((300, 256)), 0.3)) for _ in range(2))
    assert first.mean() == pytest.approx(1, abs=0.01)
    for a, b in ((first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1])):
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.015


def test_the_module_takes_plain_token_arrays():
    model = Transformer(WORDS, width=16, ffn=16, heads=2, encoder_layers=1, decoder_layers=1)
    tokens = jnp.array([[4, 5, EOS, PAD]])
    logits, _ = jax.eval_shape(model.init_with_output, jax.random.key(0), tokens, tokens[:, :3])
    assert logits.shape == (1, 3, WORDS)
