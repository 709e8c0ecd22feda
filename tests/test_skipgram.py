import jax
import numpy as np
import pytest
from helpers import write_corpus
from hypothesis import given
from hypothesis import strategies as st
from reference import plain

import xljax
from xljax.data.word_corpus import LINE_END
from xljax.embeddings import read_vectors
from xljax.embeddings.skipgram import SkipGram
from xljax.embeddings.subword_table import SubwordTable
from xljax.embeddings.subwords import SubwordLayout, ngram_buckets
from xljax.embeddings.windows import WindowBatches
from xljax.errors import InputError

words_lists = st.lists(st.text("abé猫😀", min_size=1, max_size=7), min_size=1, max_size=8, unique=True)
QUICK = {"dim": 16, "epochs": 2}


def test_hashes_are_fasttexts():
    assert 167652 in ngram_buckets(["where"])[1] and 187927 in ngram_buckets(["été"])[1]


@given(words_lists, st.integers(1, 4), st.integers(0, 6))
def test_each_word_has_the_buckets_of_its_ngrams(words, shortest, longest):
    owners, buckets = ngram_buckets(words, shortest, longest)
    for at, word in enumerate(words):
        assert sorted(buckets[owners == at]) == sorted(
            map(plain.fasttext_bucket, plain.ngrams(word, shortest, longest))
        )


@given(words_lists)
def test_sharing_rows_changes_no_words_mean(words):
    layout = SubwordLayout.of(words)
    table = np.random.default_rng(0).normal(size=(layout.size, 3))
    row_of = dict(zip(layout.buckets, layout.bucket_rows, strict=True))
    for word, own, mean in zip(words, layout.own_rows, layout.means(table), strict=True):
        rows = [own, *(row_of[plain.fasttext_bucket(ngram)] for ngram in plain.ngrams(word))]
        np.testing.assert_allclose(mean, table[rows].mean(axis=0), atol=1e-6)


def small_batches(vocabulary, **settings):
    tokens = np.random.default_rng(0).integers(LINE_END, vocabulary, 3000).astype(np.int32)
    layout = SubwordLayout.of([f"word{number}" for number in range(vocabulary)])
    counts = np.bincount(tokens[tokens >= 0])
    return counts, layout, WindowBatches(tokens, counts, layout, subsample=0, seed=0, **settings)


def test_an_epoch_holds_each_token_once():
    counts, _, batches = small_batches(20, positions=256)
    seen = [b.words[b.text[b.lines > 0]] for b in map(batches, range(batches.steps_per_epoch))]
    assert len(seen) > 5 and np.array_equal(np.bincount(np.concatenate(seen)), counts)


@pytest.mark.parametrize(
    ("vocabulary", "draws", "tolerance", "bivec"), [(12, 1, 1e-3, False), (12, 1, 1e-3, True), (300, 400, 0.1, False)]
)
def test_a_step_follows_the_gradient_of_the_plain_loss(vocabulary, draws, tolerance, bivec):
    """With few words all are each other's negatives; with more, the draws of groups must average out."""
    others = np.random.default_rng(2).integers(0, vocabulary, 3000).astype(np.int32)
    counts, layout, batches = small_batches(vocabulary, positions=4096, centres=others if bivec else None)
    task = SkipGram(vocabulary, layout.size, 5, window=3, negatives=2, learning_rate=1.0, longest_move=1e9)
    batch, rng = batches(0), np.random.default_rng(1)
    rows, contexts = (rng.normal(size=(count, 5)).astype(np.float32) for count in (layout.size, vocabulary))
    state = task.init(jax.random.key(0), batch)._replace(
        subwords=jax.device_put(rows), contexts=jax.device_put(contexts)
    )
    keys = jax.random.split(jax.random.key(0), draws)
    after, sums = jax.tree.map(
        lambda x: x.mean(axis=0), jax.lax.map(lambda key: task.step(state, jax.device_put(batch), key), keys)
    )

    text, lines = batch.words[batch.text[batch.lines > 0]], batch.lines[batch.lines > 0]
    met, predictors = np.zeros((vocabulary, vocabulary)), batch.words[batch.centres[batch.lines > 0]]
    assert (predictors != text).any() == bivec
    for gap in (1, 2, 3):
        for cells in ((predictors[gap:], text[:-gap]), (predictors[:-gap], text[gap:])):
            np.add.at(met, cells, (lines[gap:] == lines[:-gap]) * (4 - gap) / 3)
    noise, centres = counts**0.5 / (counts**0.5).sum(), layout.means(rows)
    drawn = 2 * met.sum(axis=1, keepdims=True) * noise
    chance = 1 / (1 + np.exp(-(centres @ contexts.T + np.log(counts / counts.sum() / (2 * noise)))))
    descent = met * (1 - chance) - drawn * chance
    row_moves = np.zeros(rows.shape)
    np.add.at(row_moves, layout.rows, (descent @ contexts).repeat(np.diff(layout.offsets), axis=0))
    row_moves /= (
        np.maximum(np.bincount(layout.rows, (1 - np.exp(-counts)).repeat(np.diff(layout.offsets))), 1)[:, None] ** 0.25
    )
    assert sums["loss"] == pytest.approx(-(met * np.log(chance) + drawn * np.log1p(-chance)).sum(), rel=tolerance / 10)
    for moved, expected in ((after.contexts - contexts, descent.T @ centres), (after.subwords - rows, row_moves)):
        assert np.linalg.norm(moved - expected) < tolerance * np.linalg.norm(expected)


@pytest.fixture(scope="module")
def topics(tmp_path_factory):
    """Each line keeps to one of four topics, which shows in no word's spelling."""
    rng = np.random.default_rng(0)
    words = np.array(["".join(rng.choice(list("abcdefghijklmnop"), 7)) for _ in range(60)]).reshape(4, 15)
    lines = [" ".join(rng.choice(words[number % 4], 8)) for number in range(2000)]
    return write_corpus(tmp_path_factory.mktemp("topics"), {"mono.en": lines}) / "mono.en", words


def test_embedding_finds_topics_repeats_exactly_and_serves_unseen_words(topics, tmp_path):
    text, words = topics
    vectors = xljax.embed(text, tmp_path / "a.vec", **QUICK)
    units = plain.unit(np.array([vectors[word] for word in words.ravel()]))
    assert ((units @ units.T).argsort()[:, -15:] // 15 == np.arange(60)[:, None] // 15).all()
    unseen = SubwordTable.beside(tmp_path / "a.vec", read_vectors(tmp_path / "a.vec")).compose(words[:, 0] + "s")
    assert ((unseen @ units.T).argmax(axis=1) // 15).tolist() == [0, 1, 2, 3]
    for name, seed in (("b.vec", 0), ("c.vec", 1)):
        xljax.embed(text, tmp_path / name, seed=seed, **QUICK)
    assert (tmp_path / "a.vec").read_bytes() == (tmp_path / "b.vec").read_bytes() != (tmp_path / "c.vec").read_bytes()
    assert not list(tmp_path.glob(".*"))


def test_no_subwords_and_very_little_text(tmp_path):
    write_corpus(tmp_path, {"text": ["a b"] * 5})
    assert xljax.embed(tmp_path / "text", tmp_path / "a.vec", longest=0, **QUICK).words == ["a", "b"]
    assert not SubwordTable.load(tmp_path / "a.subwords.safetensors").compose(["c"]).any()


@pytest.mark.parametrize(
    ("corpus", "out", "settings", "message"),
    [
        ("one", "one", {}, "is not a vector file"),
        ("one", "two", {}, "is not a vector file"),
        ("one", "out.vec", {}, "under 2 words that occur 5 times"),
        ("none", "out.vec", {}, "No such file"),
        ("one", "out.vec", {"dim": 0}, "dim must be from 1"),
    ],
)
def test_mistakes_are_refused_and_leave_the_folder_as_it_was(tmp_path, corpus, out, settings, message):
    write_corpus(tmp_path, {"one": ["some text"], "two": ["more text"]})
    with pytest.raises(InputError, match=message):
        xljax.embed(tmp_path / corpus, tmp_path / out, **settings)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"one": "some text\n", "two": "more text\n"}
