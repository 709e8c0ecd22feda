import gzip
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference.phrases import kneser_ney

from xljax import InputError
from xljax.phrase.arpa import read_arpa, write_arpa
from xljax.phrase.kneser_ney import estimate
from xljax.phrase.language_model import LanguageModel
from xljax.phrase.sentences import END, START, SYMBOLS, Sentences

SIZE = 9
WORDS = [*SYMBOLS, "a", "été", "\\end\\", "no\u00a0break", "-1.5", "語"]
sentences = st.lists(st.integers(3, SIZE - 1), max_size=7)
corpora = st.lists(sentences, min_size=1, max_size=25)
ARPA = """\
Made by hand.

\\data\\
ngram 1=5
ngram  2 = 3

\\1-grams:
-1.0 </s>
-99\t<s>\t-0.5
-0.7 a -0.25
-2 <unk>
-3 other -0.1

\\2-grams:
-0.3 a </s>
-0.4 other a
-0.2 <s> a

\\end\\
"""


def chances(model, context, size=SIZE):
    words = [word for word in range(size) if word != START]
    text = Sentences.of([[*context, word] for word in words])
    return dict(zip(words, np.exp(model.scores(text)[text.offsets[1:] - 1]), strict=True))


@given(corpora, st.integers(1, 5), st.integers(1, 3), sentences)
def test_probabilities_sum_to_one_and_follow_the_recursion(corpus, order, min_count, unseen):
    model, p = estimate(Sentences.of(corpus), SIZE, order, min_count), kneser_ney(corpus, SIZE, order, min_count)
    for context in ([START], [START, *corpus[0]], corpus[-1][:3], unseen):
        found, tail = chances(model, context), tuple(context[max(0, len(context) - order + 1) :])
        assert sum(found.values()) == pytest.approx(1, abs=1e-5)
        assert found == pytest.approx({word: p(word, tail) for word in found}, rel=1e-4)


def test_discounts_are_estimated_from_enough_text():
    rng = np.random.default_rng(0)
    corpus = [np.minimum(2 + rng.zipf(1.3, 8), 499).tolist() for _ in range(400)]
    model, p = estimate(Sentences.of(corpus), 500, 3), kneser_ney(corpus, 500, 3)
    found = chances(model, corpus[0][:2], 500)
    assert found == pytest.approx({word: p(word, tuple(corpus[0][:2])) for word in found}, rel=1e-4)
    line = [START, *corpus[1], END]
    logs = [math.log(p(line[at], tuple(line[max(0, at - 2) : at]))) for at in range(1, len(line))]
    assert model.perplexity(Sentences.of(corpus[1:2])) == pytest.approx(math.exp(-np.mean(logs)), rel=1e-4)


@given(corpora, st.integers(1, 4), st.integers(1, 2), corpora)
def test_files_give_the_model_back(tmp_path_factory, corpus, order, min_count, other):
    folder, model = tmp_path_factory.mktemp("lm"), estimate(Sentences.of(corpus), SIZE, order, min_count)
    write_arpa(folder / "lm.arpa", model, WORDS)
    model.save(folder / "lm")
    text = Sentences.of(corpus + other).framed()
    for read in (read_arpa(folder / "lm.arpa", WORDS), LanguageModel.load(folder / "lm")):
        np.testing.assert_allclose(read.scores(text), model.scores(text), atol=1e-5)


def test_another_tools_file_as_windows_saves_it(tmp_path):
    (tmp_path / "lm.arpa.gz").write_bytes(gzip.compress(ARPA.replace("\n", "\r\n").encode("utf-8-sig")))
    model = read_arpa(tmp_path / "lm.arpa.gz", [*SYMBOLS, "a", "lacking"])
    scores = model.scores(Sentences.of([[3, 3], [4]]).framed()) / math.log(10)
    np.testing.assert_allclose(scores, [0, -0.2, -0.25 - 0.7, -0.3, 0, -0.5 - 2, -1], atol=1e-6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\\data\\", "", "no count of 1-grams"),
        (ARPA, "a 0.1 0.2\n", "not an ARPA file"),
        ("\\end\\", "", "header counts"),
        ("-0.4 other a\n", "", "header counts"),
        ("-0.3 a </s>", "-0.3 a", "line 15"),
        ("-0.7 a -0.25", "-0,7 a -0,25", "line 10"),
        ("-2 <unk>", "0.01 <unk>", "line 11"),
        ("-1.0 </s>", "-1.0 end", "lacks <s> or </s>"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, old, new, message):
    (tmp_path / "lm.arpa").write_text(ARPA.replace(old, new))
    with pytest.raises(InputError, match=message):
        read_arpa(tmp_path / "lm.arpa", [*SYMBOLS, "a"])


@given(st.lists(st.lists(st.integers(3, 6), max_size=12), max_size=8), st.integers(1, 5))
def test_cutting_keeps_every_word_and_every_line_that_fits(lines, longest):
    parts = list(Sentences.of(lines).cut(longest, [3]))
    assert [word for part in parts for word in part] == [word for line in lines for word in line]
    assert all(0 < len(part) <= longest for part in parts)
    assert all(line in parts for line in lines if 0 < len(line) <= longest)
    assert all(3 not in part[:-1] or part in lines for part in parts)
