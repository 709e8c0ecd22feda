import threading
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xljax.data.batch import Collator, Example
from xljax.data.bitext import Bitext
from xljax.data.buckets import decoding_batches
from xljax.data.packing import pack_all
from xljax.data.sampler import Sampler
from xljax.data.store import TokenStore
from xljax.runtime import rows as runtime_rows
from xljax.runtime.mesh import host_mesh

COLLATE = Collator(np.zeros(1))


def bitext(size, tag, seed=0):
    """Every token of a line is that line's number."""
    rng = np.random.default_rng(seed)
    lengths = np.minimum(rng.lognormal(2.8, 0.6, size), 200).astype(int) + 1
    source, target = (TokenStore.of([np.full(n + rng.integers(4), i) for i, n in enumerate(lengths)]) for _ in range(2))
    return Bitext(tag, [source], target, np.arange(size))


def drawn(sampler, steps):
    return [(int(e.source[0]), int(e.target[0])) for step in range(steps) for row in sampler.rows(step)[1] for e in row]


@given(st.lists(st.tuples(st.integers(1, 20), st.integers(1, 30)), min_size=1, max_size=80))
def test_packing_places_each_example_once_and_overfills_no_row(pairs):
    sizes = np.array(pairs)
    rows = pack_all(sizes, np.array([20, 30]), np.random.default_rng(0), np.arange(len(sizes)))
    assert sorted(example for row in rows for example in row) == list(range(len(sizes)))
    assert all((sizes[row].sum(axis=0) <= [20, 30]).all() for row in rows)


def test_a_batch_depends_only_on_the_seed_and_the_step():
    walked, jumped, other = (Sampler([bitext(500, 4)], COLLATE, seed=seed, batch_tokens=256) for seed in (0, 0, 1))
    last = [walked(step) for step in range(0, 701, 50)][-1]
    np.testing.assert_equal(jumped(700), last)
    assert not np.array_equal(other(700).source.tokens, last.source.tokens)


def test_batches_are_dense_in_few_shapes_and_reach_every_line():
    sampler = Sampler([bitext(3000, 4)], COLLATE, seed=0, batch_tokens=1024)
    batches = [sampler(step) for step in range(300)]
    assert {b.target.tokens.shape for b in batches} == {b.target.tokens.shape for b in sampler.prototypes()}
    assert len(sampler.shapes) == 2
    assert np.mean([(batch.target.segments > 0).mean() for batch in batches]) > 0.88
    assert len(set(drawn(sampler, 300))) == 3000


@pytest.mark.parametrize(("temperature", "share"), [(1, 0.1), (2, 0.25)])
def test_corpora_are_sampled_by_temperature(temperature, share):
    sampler = Sampler([bitext(200, 4), bitext(1800, 5)], COLLATE, seed=0, batch_tokens=512, temperature=temperature)
    tags = Counter(tag for tag, _ in drawn(sampler, 280))
    assert tags[4] / tags.total() == pytest.approx(share, abs=0.015)


@given(st.lists(st.integers(1, 200), max_size=120))
def test_decoding_batches_hold_each_sentence_once_and_whole(lengths):
    examples = [Example(np.full(length, 7), np.zeros(0, int)) for length in lengths]
    batches = list(decoding_batches(examples, COLLATE, 256))
    found = [
        pair for indices, batch in batches for pair in zip(indices, (batch.source.tokens == 7).sum(1), strict=False)
    ]
    assert sorted(found) == list(enumerate(lengths))


def test_one_long_sentence_widens_only_a_few_rows():
    examples = [Example(np.full(length, 7), np.zeros(0, int)) for length in [200] + [40] * 1000]
    shapes = {batch.source.tokens.shape for _, batch in decoding_batches(examples, COLLATE, 8192)}
    assert shapes == {(4, 256), (128, 64)}


@pytest.mark.parametrize(("cores", "gigabytes", "threads"), [(16, 8, 2), (3, 64, 3), (64, 512, 8), (4, 1, 1)])
def test_memory_bounds_the_batches_that_run_at_once(monkeypatch, cores, gigabytes, threads):
    monkeypatch.setattr("xljax.runtime.hardware.cpu_count", lambda: cores)
    monkeypatch.setattr(runtime_rows.psutil, "virtual_memory", lambda: SimpleNamespace(total=gigabytes * 2**30))
    together = threading.Barrier(threads, timeout=30)

    def work(_):
        together.wait()
        return threading.get_ident()

    assert len(set(runtime_rows.each_batch(host_mesh(), work, range(4 * threads)))) == threads


def test_the_store_is_written_once_and_read_back(tmp_path):
    TokenStore.cached(tmp_path / "a", [[np.array([1, 2]), np.array([], int)], [np.array([70000])]])
    store = TokenStore.cached(tmp_path / "a", [])
    assert [store[line].tolist() for line in range(len(store))] == [[1, 2], [], [70000]]
