import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from helpers import metrics

from xljax.data.batch import Collator, Example
from xljax.errors import DivergedError
from xljax.models import Transformer
from xljax.runtime.matmul import matmul
from xljax.training.checkpoints import Checkpoints
from xljax.training.loop import Loop
from xljax.training.optimizers import halvable, halved, orthogonalise, rate_factor
from xljax.training.stepper import Stepper
from xljax.training.translation import TranslationTask, surprisal

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.2)])
@pytest.mark.parametrize(("transpose", "outputs"), [(False, 8), (True, 8), (True, 40)])
def test_our_product_has_the_plain_ones_gradients(dtype, tolerance, transpose, outputs):
    shapes = (3, 5, 8), (outputs, 8), (3, 5, outputs)
    left, right, weights = (RNG.normal(size=shape).astype(np.float32) for shape in shapes)
    ours = jax.jit(jax.grad(lambda a, b: jnp.sum(matmul(a, b, dtype, transpose=transpose) * weights), (0, 1)))
    plain = jax.grad(lambda a, b: jnp.sum(a @ (b.T if transpose else b) * weights), (0, 1))
    for found, expected in zip(ours(left, right), plain(left, right), strict=True):
        np.testing.assert_allclose(found, expected, atol=tolerance)


def test_the_loss_has_the_gradient_of_label_smoothing():
    logits, labels = RNG.normal(size=(4, 7)).astype(np.float32), jnp.array([0, 3, 6, 3])
    smoothed = optax.smooth_labels(jax.nn.one_hot(labels, 7), 0.1)
    value, grad = jax.value_and_grad(lambda x: surprisal(x, labels, 0.1).sum())(logits)
    assert value == pytest.approx(optax.softmax_cross_entropy_with_integer_labels(logits, labels).sum())
    np.testing.assert_allclose(
        grad, jax.grad(lambda x: optax.softmax_cross_entropy(x, smoothed).sum())(logits), atol=1e-6
    )


@pytest.mark.parametrize("shape", [(32, 96), (96, 32)])
def test_orthogonalising_approaches_the_polar_factor(shape):
    matrix = RNG.normal(size=shape).astype(np.float32)
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    found = left.T @ np.asarray(orthogonalise(matrix, "float32")) @ right.T
    np.testing.assert_allclose(found, np.diag(np.diag(found)), atol=1e-3)
    np.testing.assert_allclose(np.diag(found), 1, atol=0.11)


def test_schedules():
    steps = jnp.array([0, 99, 399, 700])
    np.testing.assert_allclose(rate_factor("inverse_sqrt", steps, 100, 1000), [0.01, 1, 0.5, 7.01**-0.5], rtol=1e-5)
    np.testing.assert_allclose(rate_factor("linear", steps, 100, 1000), [0.01, 1, 1, 0.5], rtol=1e-5)


def test_accumulating_gives_the_whole_batchs_update():
    rows = [[Example(RNG.integers(4, 9, n), RNG.integers(4, 9, 7 - n))] for n in range(1, 6)]
    batch = Collator(np.zeros(9))(rows, (6, 6))
    model = Transformer(9, None, 8, 8, 1, 1, 1, "classic", dropout=0, embedding_dropout=0)
    whole, parts = (TranslationTask(model, optax.sgd(1.0), warmup=1, accumulate=n) for n in (1, 3))
    state = jax.jit(whole.init)(jax.random.key(0), batch)
    results = [jax.jit(task.step)(state, batch, jax.random.key(1)) for task in (whole, parts)]
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5, rtol=1e-5), *results)


class Counter:
    """A task whose one weight counts the steps, and its batches."""

    def __init__(self, breaks_at=None):
        self.breaks_at = breaks_at

    def init(self, key, batch):
        return {"weight": jnp.float32(0)}

    def step(self, state, batch, key):
        return {"weight": state["weight"] + batch[0]}, {"loss": state["weight"], "tokens": jnp.int32(1)}

    def weights(self, state):
        return state

    def __call__(self, step, load=None):
        return np.array([np.nan if step == self.breaks_at else 1], np.float32)

    def prototypes(self):
        return [self(-1)]


def count(folder, merit, breaks_at=None, patience=0):
    task, kept = Counter(breaks_at), []
    loop = Loop(Stepper(task, task, 0), folder)
    loop.run(200, lambda w: (merit(float(w["weight"])), {"dev/x": 1.0}), kept.append, eval_every=20, patience=patience)
    return loop, [float(weights["weight"]) for weights in kept]


def test_early_stopping_keeps_the_best_and_patience_survives_a_crash(tmp_path):
    def merit(weight):
        return -abs(weight - 40)

    def crashing(weight):
        if weight == 100:
            raise SystemExit
        return merit(weight)

    unbroken, kept = count(tmp_path / "a", merit, patience=3)
    assert (unbroken.record.step, unbroken.best["weight"], kept) == (100, 40, [20, 40])
    with pytest.raises(SystemExit):
        count(tmp_path / "b", crashing, patience=3)
    resumed, _ = count(tmp_path / "b", merit, patience=3)
    assert (resumed.record, resumed.best) == (unbroken.record, unbroken.best)
    assert metrics(tmp_path / "b") == metrics(tmp_path / "a")


@pytest.mark.parametrize("breaks_at", [45, 59])
def test_nan_stops_and_keeps_the_last_good_checkpoint(tmp_path, breaks_at):
    with pytest.raises(DivergedError, match="step 40 is kept"):
        count(tmp_path, float, breaks_at)
    assert Checkpoints(tmp_path).step == 40
    assert count(tmp_path, float)[0].best["weight"] == 200


def test_halving_counts_every_setback_and_scales_the_update(tmp_path):
    merits, halvings = iter([1, 0, 2, 0, 3, 0, 4]), []
    loop = Loop(Stepper(Counter(), Counter(), 0), tmp_path)
    options = {"eval_every": 10, "patience": 3, "on_setback": lambda state: halvings.append(loop.record.step) or state}
    loop.run(200, lambda _: (next(merits), {}), **options)
    assert (halvings, loop.record.step, loop.record.best_step) == ([20, 40, 60], 60, 50)

    optimizer = halvable(optax.sgd(1.0))
    assert optimizer.update(jnp.float32(8), halved(halved(optimizer.init(jnp.float32(0)))))[0] == -2
