import json

import jax
import numpy as np
import pytest
import sacrebleu
from helpers import write_corpus, xljax
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.significance import PairedTest

from xljax.evaluation.bleu import bleu_from_statistics, bleu_statistics
from xljax.evaluation.scores import bleu_p_values, bleu_tokenizer, score

SENTENCE = st.lists(st.integers(0, 2), max_size=10)


@given(st.lists(st.tuples(SENTENCE, SENTENCE), min_size=3, max_size=3))
def test_jitted_statistics_equal_sacrebleus(pairs):
    sides = list(zip(*pairs, strict=True))
    # The padding is also a real token, which only the lengths tell apart.
    arrays = [
        x
        for side in sides
        for x in (np.array([s + [0] * (10 - len(s)) for s in side]), np.array([len(s) for s in side]))
    ]
    statistics = jax.jit(bleu_statistics)(*arrays)
    hypotheses, references = ([" ".join(map(str, sentence)) for sentence in side] for side in sides)
    expected = sacrebleu.corpus_bleu(hypotheses, [references], tokenize="none")
    assert statistics.tolist() == [expected.sys_len, expected.ref_len, *expected.counts, *expected.totals]
    assert jax.jit(bleu_from_statistics)(statistics) == pytest.approx(expected.score, abs=1e-3)


def test_the_paired_bootstrap_equals_sacrebleus():
    rng = np.random.default_rng(0)
    references, *systems = ([" ".join(rng.choice(list("abcd"), 12)) for _ in range(40)] for _ in range(3))
    metrics = {"bleu": sacrebleu.BLEU(references=[references]), "chrf": sacrebleu.CHRF(references=[references])}
    _, expected = PairedTest(list(zip("ab", systems, strict=True)), metrics, None, test_type="bs", n_samples=1000)()
    ours = score(systems, references, "en")[1]
    for key, name in (("bleu", "BLEU"), ("chrf", "chrF2")):
        assert ours[key] == pytest.approx(expected[name][1].score)
        assert ours[f"{key}_p_value"] == pytest.approx(expected[name][1].p_value, abs=0.002)


def test_repeating_a_run_is_no_new_evidence_and_seeds_are_averaged():
    rng = np.random.default_rng(0)
    references, a, b = ([" ".join(rng.choice(list("abcd"), 12)) for _ in range(40)] for _ in range(3))
    repeated, mixed = bleu_p_values([[a, a, a], [b, b], [a, references]], references, "en")
    assert repeated == pytest.approx(score([a, b], references, "en")[1]["bleu_p_value"]) and mixed < 0.002


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("ja_JP", "", "ja-mecab"),
        ("zh-CN", "", "zh"),
        *((code, "", "char") for code in ("th", "km", "lo", "my")),
        ("tgt", "ភាសាខ្មែរ", "char"),
        ("VI", "xin chào", "13a"),
    ],
)
def test_the_tokenizer_follows_the_language(language, text, expected):
    assert bleu_tokenizer(language, [text]) == expected


def test_score_command(tmp_path):
    references, hypotheses = ["今日は晴れです。", "", "猫が好きです。"], ["今日は晴れです。", "犬", ""]
    write_corpus(tmp_path, {"ref": [f"{line}\r" for line in references], "hyp": hypotheses, "short": ["a"]})
    command = ("score", "--lang", "ja", "--ref", tmp_path / "ref", tmp_path / "hyp")
    found = json.loads(xljax(*command, "--json")[1])
    assert found["bleu"] == sacrebleu.corpus_bleu(hypotheses, [references], tokenize="ja-mecab").score > 0
    assert found["chrf"] == sacrebleu.corpus_chrf(hypotheses, [references]).score
    assert "tok:ja-mecab" in found["signature"]
    assert "(p = " in xljax(*command, tmp_path / "ref")[1]
    status, _, error = xljax(*command, tmp_path / "short")
    assert (status, error.count("\n")) == (2, 1) and "1 lines" in error
