"""Noise, monolingual batches, and their turns."""

from collections import Counter

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xljax.data.monolingual import Curriculum, MonoSampler, Stream, mono_share
from xljax.data.noise import lample, swapped
from xljax.data.store import TokenStore
from xljax.data.symbols import BLANK, EOS, PAD

WORD = 10


def rows_of(lengths, width):
    return np.array([[*range(WORD, WORD + n), EOS, *[PAD] * (width - n - 1)] for n in lengths], np.int32)


def inversions(row):
    return sum(a > b for at, a in enumerate(row) for b in row[at + 1 :])


def test_swaps_are_half_as_many_as_the_words_and_leave_the_end_alone():
    lengths = [0, 1, 2, 3, 4, 7, 11] * 300
    rows = rows_of(lengths, 12)
    noisy = np.asarray(jax.jit(swapped)(rows, jax.random.key(0)))
    for length, row, clean in zip(lengths, noisy.tolist(), rows.tolist(), strict=True):
        assert sorted(row[:length]) == clean[:length] and row[length:] == clean[length:]
        # Each swap of neighbours adds or removes one inversion.
        assert inversions(row[:length]) in range(length // 2, -1, -2)

    rng, plain = np.random.default_rng(0), rows[6::7, :11].copy()
    for row in plain:
        for at in rng.integers(10, size=5):
            row[[at, at + 1]] = row[[at + 1, at]]
    moved = [(found != rows[6, :11]).mean(axis=0) for found in (noisy[6::7, :11], plain)]
    np.testing.assert_allclose(*moved, atol=0.12)


def test_lamples_noise_has_its_rates_and_its_reach():
    rows = rows_of([20] * 500 + [1, 0], 24)
    noisy = np.asarray(jax.jit(lample)(rows, jax.random.key(0)))
    for row in noisy.tolist():
        end = row.index(EOS)
        words = [token for token in row[:end] if token != BLANK]
        assert PAD not in row[:end] and set(row[end + 1 :]) == {PAD} and len(set(words)) == len(words)
        assert all(earlier - later < 3 for at, earlier in enumerate(words) for later in words[at:])
    kept = np.sum((noisy[:500] != PAD) & (noisy[:500] != EOS))
    assert kept / 10_000 == pytest.approx(1 - 0.1 * 19 / 20, abs=0.01)
    assert np.sum(noisy[:500] == BLANK) / kept == pytest.approx(0.2, abs=0.015)
    assert noisy[500, 1] == EOS and any(inversions([t for t in row if t >= WORD]) for row in noisy.tolist())


def stream(lengths, first):
    """Each sentence repeats its own number."""
    store = TokenStore.of([np.array([first + at] * n + [EOS], np.int32) for at, n in enumerate(lengths)])
    return Stream(store, np.arange(len(lengths)))


@settings(max_examples=25)
@given(st.lists(st.lists(st.integers(1, 40), min_size=1, max_size=30), min_size=2, max_size=2), st.integers(1, 4))
def test_batches_hold_whole_sentences_and_depend_on_the_step_alone(lengths, shapes):
    def sampler():
        streams = [stream(lengths[0], 100), stream(lengths[1], 200)]
        return MonoSampler([streams], seed=3, draws=1, shapes=shapes, batch_tokens=200)

    batches, seen = sampler(), set()
    compiled = {batch.tokens.shape for ((batch,),) in batches.prototypes()}
    for step in range(128):
        ((batch,),) = batches(step)
        assert batch.tokens.shape in compiled and len(compiled) <= shapes
        for row, number in zip(batch.tokens.tolist(), batch.streams, strict=True):
            side, line = divmod(row[0] - 100, 100)
            assert side == number and row.index(EOS) == lengths[side][line]
            seen.add(row[0])
    assert len(seen) == sum(map(len, lengths))
    np.testing.assert_array_equal(sampler()(127)[0][0].tokens, batch.tokens)


def test_long_and_short_sentences_are_drawn_equally_often_with_little_padding():
    lengths = np.random.default_rng(0).gamma(3, 8, 640).astype(int).clip(1, 60)
    sampler = MonoSampler([[stream(lengths, 100)]], seed=0, draws=2, shapes=4, batch_tokens=400)
    batches = [batch.tokens for step in range(640) for batch in sampler(step)[0]]
    draws = Counter(token for batch in batches for token in batch[:, 0])
    assert len(draws) == 640 and max(draws.values()) < 1.2 * min(draws.values())
    assert sum(map(np.count_nonzero, batches)) / sum(batch.size for batch in batches) > 0.72


@given(st.floats(0, 0.99), st.floats(0.01, 1), st.integers(1, 300))
def test_a_curriculum_skips_no_batch_of_either_kind(start, share, total):
    turns = list(
        map(Curriculum(lambda n, _: ("parallel", n), lambda n, _: ("mono", n), start, share, total), range(total))
    )
    for kind in ("parallel", "mono"):
        numbers = [number for name, number in turns if name == kind]
        assert numbers == list(range(len(numbers)))
    assert all(name == "parallel" for name, _ in turns[: int(start * total)])
    assert len(numbers) == pytest.approx(total * mono_share(start, share), abs=1)
    late = [name == "mono" for name, _ in turns[int((start + 0.2) * total) + 1 :]]
    assert sum(late) == pytest.approx(share * len(late), abs=1.001)
