import numpy as np
import pytest
from helpers import write_corpus
from reference import plain

from xljax.data.labelled import Labelled, read_labelled
from xljax.embeddings import Vectors
from xljax.errors import InputError
from xljax.evaluation.classification import classify, examples
from xljax.evaluation.significance import t_test
from xljax.evaluation.similarity import read_ratings, word_similarity
from xljax.models import TextCnn

rng = np.random.default_rng(0)


def test_word_similarity(tmp_path):
    matrix, ratings = rng.normal(size=(12, 5)), rng.random(11)
    rows = [f"W{at}\tw{at + 1}\t{rating}" for at, rating in enumerate(ratings)]
    (tmp_path / "ratings").write_text("\r\n".join(["Word 1\tWord 2\tHuman", *rows, "w0\tunknown\t3"]))
    scores = word_similarity(Vectors([f"w{at}" for at in range(12)], matrix), read_ratings(tmp_path / "ratings"))
    cosines = (plain.unit(matrix)[:-1] * plain.unit(matrix)[1:]).sum(axis=1)
    spearman = np.corrcoef(cosines.argsort().argsort(), ratings.argsort().argsort())[0, 1]
    assert scores == pytest.approx(
        {"spearman": spearman, "pearson": np.corrcoef(cosines, ratings)[0, 1], "coverage": 11 / 12}
    )


def test_the_cnn_is_a_convolution_and_ignores_padding():
    import jax

    model, text = TextCnn(classes=3, widths=(2, 3), filters=4), rng.normal(size=(1, 6, 5)).astype(np.float32)
    params = model.init(jax.random.key(0), text, np.ones((1, 6), bool))["params"]
    taps, longer = np.split(np.asarray(params["taps"]["kernel"]), 5, axis=1), np.pad(text[0], [(0, 3), (0, 0)])
    features = [
        np.max([np.maximum(longer[at : at + len(kernel)].ravel() @ np.concatenate(kernel), 0) for at in range(6)], 0)
        for kernel in (taps[:2], taps[2:])
    ]
    padded = np.concatenate([text, rng.normal(size=(1, 4, 5)).astype(np.float32)], axis=1)
    logits = model.apply({"params": params}, padded, np.arange(10)[None] < 6)
    np.testing.assert_allclose(logits[0], np.concatenate(features) @ params["output"]["kernel"], atol=1e-5)


def test_a_classifier_carries_over_only_to_a_space_that_is_aligned():
    table = rng.normal(size=(40, 16)).astype(np.float32)

    def made(count, space):
        labels = rng.integers(3, size=count)
        texts = [" ".join(map(str, rng.permutation([label, *rng.integers(3, 40, 5)]))) for label in labels]
        return examples(Labelled(texts, list(map(str, labels))), "012", str.split, lambda w: space[list(map(int, w))])

    tests = {"aligned": made(150, table + 0.1 * rng.normal(size=table.shape)), "not": made(150, table[::-1])}
    scores = classify(made(300, table), made(50, table), tests, seeds=3)
    assert (
        scores["aligned"]["accuracy"] > 0.9 and scores["aligned"]["p_value"] < 0.01 and len(scores["not"]["seeds"]) == 3
    )
    assert scores["not"]["accuracy"] < 0.6


def test_t_test():
    # With two degrees of freedom, p = 1 - t / sqrt(2 + t²).
    assert t_test([1, 2, 3], [0]) == pytest.approx(1 - 12**0.5 / 14**0.5)
    assert t_test([1, 3], [5, 7]) == pytest.approx(1 - 8**0.5 / 10**0.5)
    assert (t_test([1, 1], [1, 1]), t_test([1], [2])) == (1, None)


def test_both_forms_of_labelled_text(tmp_path):
    files = {"train.en.tsv": ["id\tcategory\ttext", '1\ta\t"one', "2\tb\ttwo"], "train.fr": ['"one', "two"]}
    write_corpus(tmp_path, files | {"train.fr.labels": ["a", "b"], "dev.fr": ["x"], "dev.fr.labels": ["a", "b"]})
    assert (
        read_labelled(tmp_path, "train", "en")
        == read_labelled(tmp_path, "train", "fr")
        == (['"one', "two"], ["a", "b"])
    )
    with pytest.raises(InputError, match=r"has 1 lines but .* has 2"):
        read_labelled(tmp_path, "dev", "fr")


def test_each_variety_reads_its_own_labelled_text(tmp_path):
    write_corpus(tmp_path, {f"test.{code}.tsv": ["text\tlabel", f"{code}\ta"] for code in ("zh-CN", "zh-TW", "pt-BR")})
    texts = [read_labelled(tmp_path, "test", language).texts for language in ("zh_cn", "zh_tw", "pt")]
    assert texts == [["zh-CN"], ["zh-TW"], ["pt-BR"]]
