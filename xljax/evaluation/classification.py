"""Cross-lingual classification: a CNN over frozen vectors learns in one language and is tested in others."""

import functools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from xljax.data.labelled import Labelled
from xljax.embeddings.linear import unit
from xljax.evaluation.significance import t_test
from xljax.models.text_cnn import TextCnn

_BATCH, _STEPS, _CHECKS = 32, 400, 10
_MOST_PASSES = 5  # over a large set, which then takes more than _STEPS
_RATE = 1e-2
_MOST_WORDS = 256


class Examples(NamedTuple):
    table: np.ndarray  # unit vectors of the words that occur, after a row of zeros
    tokens: np.ndarray  # [example, position] rows of the table, then zeros
    labels: np.ndarray


def examples(
    data: Labelled,
    classes: Sequence[str],
    tokenizer: Callable[[str], list[str]],
    embed: Callable[[list[str]], np.ndarray],
) -> Examples:
    """Words that `embed` gives zeros are left out. A label outside `classes` can never be predicted."""
    texts = [tokenizer(text) for text in data.texts]
    words = sorted({word for text in texts for word in text})
    table = np.pad(embed(words), [(1, 0), (0, 0)])
    known = {word: row for row, word in enumerate(words, 1) if table[row].any()}
    rows = [[known[word] for word in text if word in known] for text in texts]
    length = int(np.clip(np.quantile([len(text) for text in rows], 0.99), 1, _MOST_WORDS))
    labels = np.array([classes.index(label) if label in classes else -1 for label in data.labels])
    return Examples(
        np.asarray(unit(jnp.asarray(table))), np.array([(text + [0] * length)[:length] for text in rows]), labels
    )


def classify(train: Examples, dev: Examples, tests: Mapping[str, Examples], seeds: int = 20) -> dict[str, Any]:
    """For each test set: the mean accuracy, each seed's, and a t-test against always giving the commonest label."""
    model = TextCnn(int(train.labels.max()) + 1)
    steps = max(_STEPS, _MOST_PASSES * len(train.labels) // _BATCH)
    keys = jax.random.split(jax.random.key(0), seeds)
    trained = [_fit(model, steps // _CHECKS, train, dev, key) for key in keys]
    commonest = Counter(train.labels.tolist()).most_common(1)[0][0]
    results = {}
    for name, test in tests.items():
        accuracies = [float(_accuracy(model, params, test)) for params in trained]
        majority = float(np.mean(test.labels == commonest))
        results[name] = {
            "accuracy": float(np.mean(accuracies)),
            "deviation": float(np.std(accuracies)),
            "seeds": accuracies,
            "majority": majority,
            "p_value": t_test(accuracies, [majority]),
        }
    return results


def _logits(model: TextCnn, params: Any, table: Array, tokens: Array) -> Array:
    return jnp.asarray(model.apply(params, table[tokens], tokens > 0))


@functools.partial(jax.jit, static_argnums=0)
def _accuracy(model: TextCnn, params: Any, data: Any) -> Array:
    logits = jax.lax.map(lambda row: _logits(model, params, data.table, row[None])[0], data.tokens, batch_size=128)
    return jnp.mean(logits.argmax(axis=-1) == data.labels)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _fit(model: TextCnn, steps_between_checks: int, train: Any, dev: Any, key: Array) -> Any:
    """The weights that did best on `dev`."""
    optimizer = optax.adam(_RATE)

    def loss(params: Any, rows: Array) -> Array:
        logits = _logits(model, params, train.table, train.tokens[rows])
        return optax.softmax_cross_entropy_with_integer_labels(logits, train.labels[rows]).mean()

    def step(state: Any, rows: Array) -> tuple[Any, None]:
        params, moments = state
        updates, moments = optimizer.update(jax.grad(loss)(params, rows), moments)
        return (optax.apply_updates(params, updates), moments), None

    def stretch(state: Any, batches: Array) -> tuple[Any, Any]:
        state, _ = jax.lax.scan(step, state, batches)
        return state, (state[0], _accuracy(model, state[0], dev))

    init_key, order_key = jax.random.split(key)
    params = model.init(init_key, train.table[train.tokens[:1]], train.tokens[:1] > 0)
    batches = jax.random.randint(order_key, (_CHECKS, steps_between_checks, _BATCH), 0, len(train.labels))
    _, (checked, accuracies) = jax.lax.scan(stretch, (params, optimizer.init(params)), batches)
    return jax.tree.map(lambda leaf: leaf[accuracies.argmax()], checked)
