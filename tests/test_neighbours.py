"""The pure functions of mapping, and lexicon induction's figures, against plain NumPy."""

import re

import jax
import numpy as np
import pytest
from reference import plain
from scipy.linalg import orthogonal_procrustes, sqrtm

from xljax.embeddings import Vectors, csls, neighbours, normalise, procrustes, reweight
from xljax.errors import InputError
from xljax.evaluation.bli import bli

rng = np.random.default_rng(0)


def random(*shape):
    return rng.normal(size=shape).astype(np.float32)


@pytest.mark.parametrize(("n", "m", "top"), [(3, 4, 9), (300, 1001, 5), (70, 17000, 3)])
def test_csls(n, m, top):
    x, y = random(n, 12), random(m, 12)
    expected = plain.csls_matrix(x, y)
    scores, indices = csls(x, y, top=top)
    np.testing.assert_allclose(scores, -np.sort(-expected)[:, :top], atol=1e-5)
    np.testing.assert_allclose(scores, np.take_along_axis(expected, np.asarray(indices), axis=1), atol=1e-5)


def test_csls_never_holds_the_whole_matrix():
    side = jax.ShapeDtypeStruct((100_000, 16), np.float32)
    assert csls.lower(side, side).compile().memory_analysis().temp_size_in_bytes < 200e6


def test_the_functions_work_under_the_callers_jit_and_vmap():
    x, turns = random(3, 50, 8), np.stack([plain.rotation(rng, 8) for _ in range(3)]).astype(np.float32)

    @jax.jit
    @jax.vmap
    def match(x, y):
        return csls(x @ procrustes(x, y), y).indices[:, 0]

    assert (match(x, x @ turns) == np.arange(50)).all()


def test_procrustes_and_normalise():
    x, y = random(200, 16), random(200, 16)
    np.testing.assert_allclose(procrustes(x, y), orthogonal_procrustes(x, y)[0], atol=1e-4)
    np.testing.assert_allclose(normalise(x), plain.normalised(x), atol=1e-6)


def test_reweighting_is_the_papers_four_steps():
    x = plain.clustered(rng, 400, 10)
    y = (x + 0.5 * random(400, 10)) @ random(10, 10)
    colour_x, colour_y = sqrtm(x.T.astype(float) @ x), sqrtm(y.T.astype(float) @ y)
    white_x, white_y = x @ np.linalg.inv(colour_x), y @ np.linalg.inv(colour_y)
    u, s, vt = np.linalg.svd(white_x.T @ white_y)
    mapped_x = white_x @ u * s**0.5 @ u.T @ colour_x @ u
    mapped_y = white_y @ vt.T * s**0.5 @ vt @ colour_y @ vt.T
    left, right = map(np.asarray, reweight(x, y))
    np.testing.assert_allclose(
        plain.unit(x @ left) @ plain.unit(y @ right).T, plain.unit(mapped_x) @ plain.unit(mapped_y).T, atol=5e-3
    )


@pytest.mark.parametrize("function", [csls, procrustes, reweight])
def test_products_keep_their_precision_on_gpus_and_tpus(function):
    products = re.findall(r"dot_general.*", function.lower(random(40, 8), random(40, 8)).as_text())
    assert products and all("HIGHEST, HIGHEST" in product for product in products)


@pytest.mark.parametrize("tile", [64, 16384])
def test_lexicon_induction(monkeypatch, tile):
    monkeypatch.setattr(neighbours, "_KEYS", tile)
    x = random(300 + tile % 7, 10)
    y = np.concatenate([x + random(*x.shape), random(50, 10)])
    source, target = Vectors([f"s{i}" for i in range(len(x))], x), Vectors([f"t{i}" for i in range(len(y))], y)
    gold = {i: [i, i + 200][: 1 + i % 2] for i in range(100)}
    pairs = [(f"S{i}", f"t{j}") for i in gold for j in gold[i]] + [("s0", "none"), ("s200", "none"), ("none", "t1")]
    found = bli(source, target, pairs)
    assert bli(source, target, pairs, most=60)["words"] == 60
    assert (found["words"], found["pairs"], found["coverage"]) == (100, 150, 100 / 102)
    for scores, matrix in ((found, plain.csls_matrix(x, y)), (found["cosine"], plain.unit(x) @ plain.unit(y).T)):
        places = (-matrix).argsort().argsort() + 1
        best = np.array([places[i, gold[i]].min() for i in gold])
        assert [scores[f"p_at_{k}"] for k in (1, 5, 10)] == [np.mean(best <= k) for k in (1, 5, 10)]
        assert scores["mrr"] == pytest.approx(np.mean(1 / best))
        assert scores["pair_mrr"] == pytest.approx(np.mean([1 / places[i, j] for i in gold for j in gold[i]]))


def test_equal_and_zero_vectors_earn_nothing():
    source, target = (Vectors([f"{side}{i}" for i in range(20)], np.zeros((20, 4), np.float32)) for side in "st")
    assert bli(source, target, [(f"s{i}", f"t{i}") for i in range(20)])["p_at_1"] == 1 / 20
    with pytest.raises(InputError, match=r"4 dimensions .* have 3"):
        bli(source, Vectors(["t0"], random(1, 3)), [("s0", "t0")])
