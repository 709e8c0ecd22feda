from itertools import chain

import numpy as np
import pytest
from helpers import lines_of, table_entries
from hypothesis import given
from hypothesis import strategies as st
from reference import phrases as reference
from scipy.special import log_softmax

from xljax.data.demo import write_demo
from xljax.data.word_corpus import WordCorpus
from xljax.data.words import AsWritten
from xljax.embeddings import Vectors
from xljax.phrase.counted import counted_vectors
from xljax.phrase.drawing import drawn
from xljax.phrase.extraction import extract
from xljax.phrase.first_table import first_tables
from xljax.phrase.lexicon import Lexicon
from xljax.phrase.links import AlignedText
from xljax.phrase.moses import write_table
from xljax.phrase.scoring import phrase_tables
from xljax.phrase.sentences import SYMBOLS, Sentences
from xljax.phrase.spelling import Spelling
from xljax.phrase.table import PhraseTable
from xljax.phrase.vocabulary import Vocabulary
from xljax.phrase.vocabulary import lines_of as lines_in
from xljax.phrase.word_alignment import align

WORDS = [*SYMBOLS, "a", "|", "[b]", "été"]
SPELLING = Spelling(WORDS, WORDS)


@st.composite
def linked_pairs(draw):
    source, target = (draw(st.lists(st.sampled_from([0, 3, 3, 4, 4, 5, 6]), min_size=1, max_size=7)) for _ in range(2))
    places = st.tuples(st.integers(0, len(source) - 1), st.integers(0, len(target) - 1))
    return source, target, draw(st.sets(places, max_size=5))


def aligned(corpus):
    source, target = (Sentences.of([row[at] for row in corpus]) for at in range(2))
    links = [(source.offsets[n] + i, target.offsets[n] + j) for n, row in enumerate(corpus) for i, j in row[2]]
    return AlignedText(source, target, np.array(links, np.int32).reshape(-1, 2))


def test_alignment_equals_the_plain_algorithm():
    rng = np.random.default_rng(0)
    sources = [(3 + rng.zipf(1.4, rng.integers(1, 9)) % 30).tolist() for _ in range(60)]
    targets = [[word for word in line if rng.random() < 0.9] + [40] for line in sources]
    targets = [line[::-1] if rng.random() < 0.3 else line for line in targets]
    expected, margins = np.array(reference.fast_align(list(zip(sources, targets, strict=True)))).T
    found, clear = align(Sentences.of(sources), Sentences.of(targets)), margins > 1e-3
    assert clear.mean() > 0.9 and (expected == -1).any()
    np.testing.assert_array_equal(found[clear], expected[clear])


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=1, max_size=4), st.integers(0, 999))
def test_symmetrising_equals_the_plain_algorithm(sizes, seed):
    rng = np.random.default_rng(seed)
    forward, backward = [rng.integers(-1, n, m) for n, m in sizes], [rng.integers(-1, m, n) for n, m in sizes]
    source, target = (Sentences.of([[3] * size[at] for size in sizes]) for at in range(2))
    text = AlignedText.symmetrised(source, target, *(np.concatenate(x).astype(np.int16) for x in (forward, backward)))
    expected = [
        reference.grow_diag_final_and(
            {(i, j) for j, i in enumerate(there) if i >= 0}, {(i, j) for i, j in enumerate(back) if j >= 0}
        )
        for there, back in zip(forward, backward, strict=True)
    ]
    rows = [(s, t, links) for s, t, links in zip(source, target, expected, strict=True)]
    assert sorted(text.links.tolist()) == sorted(aligned(rows).links.tolist())


@given(st.lists(linked_pairs(), min_size=1, max_size=4), st.integers(1, 5))
def test_extraction_equals_brute_force(corpus, longest):
    text = aligned(corpus)
    expected = [
        [text.source.offsets[n] + left.start, len(left), text.target.offsets[n] + right.start, len(right)]
        for n, row in enumerate(corpus)
        for left, right in reference.phrase_pairs(*row, longest)
    ]
    assert sorted(extract(text, longest).tolist()) == sorted(expected)


@given(st.lists(linked_pairs(), min_size=1, max_size=6), st.integers(1, 3), st.integers(1, 2))
def test_scores_follow_their_definitions(corpus, longest, min_count):
    forward, backward = map(table_entries, phrase_tables(aligned(corpus), SPELLING, longest, min_count))
    scored = reference.scored_phrases(corpus, longest)
    expected = {(s, t): row for (s, t), row in scored.items() if row[4] >= min_count or len(s + t) == 2}
    assert forward.keys() == expected.keys() == {(s, t) for t, s in backward}
    for (s, t), (*chances, count) in expected.items():
        np.testing.assert_allclose(np.exp(forward[s, t][:4]), chances, rtol=1e-4)
        np.testing.assert_array_equal(backward[t, s], forward[s, t][[2, 3, 0, 1, 4, 5]])
        assert forward[s, t][5] == pytest.approx(1 / count)


def test_each_side_is_believed_where_it_is_trusted():
    corpus = [([3], [3], {(0, 0)}), ([3], [4], {(0, 0)}), ([4], [4], {(0, 0)})]
    trust = np.array([[1, 1, 0.25], [1, 0.5, 1]])
    entries = table_entries(phrase_tables(aligned(corpus), SPELLING, 1, trust=trust)[0])
    np.testing.assert_allclose(np.exp(entries[(3,), (4,)][[0, 2]]), [1 / 1.25, 0.5 / 1.5], rtol=1e-6)
    assert (entries[(3,), (3,)][4], entries[(3,), (4,)][4]) == (1, 0)


@given(st.lists(linked_pairs(), min_size=1, max_size=6))
def test_a_backed_table_finds_its_phrases_and_the_missing_words(corpus):
    text = aligned(corpus)
    table = phrase_tables(text, SPELLING, 3)[0]
    words = PhraseTable.of(np.array([[3], [3], [5], [6]]), np.array([[3], [4], [5], [6]]), np.ones((4, 6)))
    own, backed = table_entries(table), table.backed_by(words)
    expected = own | {key: row for key, row in table_entries(words).items() if key[0] not in {s for s, _ in own}}
    np.testing.assert_equal(table_entries(backed), expected)
    found = [
        tuple(backed.sources[p][backed.sources[p] >= 0]) if p >= 0 else None for p in backed.find(text.source).flat
    ]
    known = {source for source, _ in expected}
    spans = ((line[at : at + n], n) for line in text.source for at in range(len(line)) for n in (1, 2, 3))
    assert found == [tuple(span) if len(span) == n and tuple(span) in known else None for span, n in spans]


def test_moses_format(tmp_path):
    features = np.log([[0.5, 0.25, 1, 0.125, 1, 2]] * 2)
    write_table(
        tmp_path / "t", PhraseTable.of(np.array([[6, -1], [4, 4]]), np.array([[3, 5], [6, -1]]), features), WORDS, WORDS
    )
    rows = [line.split(" ||| ") for line in (tmp_path / "t").read_text().splitlines()]
    assert [row[:2] for row in rows] == [["été", "a &#91;b&#93;"], ["&#124; &#124;", "été"]]
    np.testing.assert_allclose(np.array(rows[0][2].split(), float), np.exp(features[0]), rtol=1e-6)


@pytest.mark.parametrize("spelling", [False, True])
def test_the_first_tables_are_softmaxes_of_cosines(spelling):
    rng, words = np.random.default_rng(0), [f"w{number}" for number in range(40)]
    words[1] = "2001"
    x, y = (matrix / np.linalg.norm(matrix, axis=1, keepdims=True) for matrix in rng.normal(size=(2, 40, 8)))
    vocabulary = Vocabulary([*SYMBOLS, *words], AsWritten())
    sides = [(vocabulary, Vectors(words[::-1], 3 * matrix[::-1].astype(np.float32))) for matrix in (x, y)]
    tables = first_tables(*sides, words=30, candidates=5, sharpness=9.0, spelling=spelling)
    used = np.array([at for at in range(40) if not (spelling and at == 1)][:30])
    for table, logits in zip(tables, (9 * x[used] @ y[used].T, 9 * y[used] @ x[used].T), strict=True):
        entries, best = table_entries(table), [(i, j) for i in range(30) for j in np.argsort(-logits[i])[:5]]
        assert len(entries) == len(best)
        for i, j in best:
            expected = log_softmax(logits[:, j])[i], 0, log_softmax(logits[i])[j], 0
            np.testing.assert_allclose(entries[(3 + used[i],), (3 + used[j],)][:4], expected, atol=1e-4)
        assert table.features[:, 4].any() == spelling


def test_a_lexicon_prefers_a_words_own_partner_to_a_frequent_one():
    words = [*SYMBOLS, "the", "cat", "table"], [*SYMBOLS, "le", "minou", "tablé"]
    pairs = chain([(3, 3)] * 50, [(4, 3)] * 3, [(4, 4)] * 2, [(5, 4), (5, 5), (4, 0)])
    text = aligned([([s], [t], {(0, 0)}) for s, t in pairs])
    lexicon = Lexicon.of(words, [text, text])
    assert [row[:2] for row in lexicon.best()] == [("the", "le"), ("cat", "minou"), ("table", "tablé")]
    # Each is as near to one as to the other. One has links to go by, and the other only its spelling.
    source, target = Vectors(["cat", "minous"], 2 * np.eye(4)[:2]), Vectors(["le", "minou"], 5 * np.eye(4)[2:])
    expected = [[2, 0, 0.25, 0.25 + 0.5], [0, 2, 0, 0.5]]
    np.testing.assert_allclose(drawn(source, target, lexicon, 0.25).matrix, expected, atol=0.03)


def test_counts_find_a_lexicon_from_a_few_words_that_are_spelt_alike(tmp_path):
    write_demo(tmp_path, train=1, held_out=1, mono=3000)
    lexicon = dict(line.lower().split("\t") for line in lines_of(tmp_path / "lexicon.en-fr"))
    shared = {french: english for english, french in list(lexicon.items())[::8]}

    def side(language, respelt):
        corpus = WordCorpus.cached(tmp_path / language, [tmp_path / f"mono.{language}"], language, AsWritten)
        vocabulary = Vocabulary.of(corpus)
        text = vocabulary.numbered(corpus.words, lines_in(corpus))
        return Vocabulary([respelt.get(word, word) for word in vocabulary.words], vocabulary.tokenizer), text

    english, french = counted_vectors(side("en", {}), side("fr", shared))
    nearest = dict(zip(english.words, (english.matrix @ french.matrix.T).argmax(axis=1), strict=True))
    tested = [word for word in english.words[:150] if word in lexicon and lexicon[word] not in shared]
    assert np.mean([french.words[nearest[word]] == lexicon[word] for word in tested]) > 0.8
