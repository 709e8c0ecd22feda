import shutil

import numpy as np
import pytest
from helpers import lines_of, metrics, write_corpus

from xljax import InputError, SharedSpace, Translator
from xljax.cli.results import run_lines
from xljax.data.demo import write_demo
from xljax.embeddings import read_vectors
from xljax.experiments.config import load_config
from xljax.experiments.run import run

pytestmark = pytest.mark.usefixtures("optimised")

SHORT = {"data.directions": "en-fr", "train.steps": 300, "embed.dim": 24, "mapping.refine_steps": 5}


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("texts")
    write_demo(folder, train=100, held_out=30, mono=4000)
    for split, language in (("train", "en"), ("test", "en"), ("test", "fr")):
        write_corpus(folder, {f"{split}.{language}.labels": [x[-1] for x in lines_of(folder / f"{split}.{language}")]})
    words = [line.split("\t")[0] for line in lines_of(folder / "lexicon.en-fr")]
    return write_corpus(folder, {"ratings.txt": [f"{words[at]} {words[at + 1]} {at}" for at in range(9)]})


def keys_for(texts):
    evaluations = {"eval.similarity": texts / "ratings.txt", "eval.classification": texts, "eval.seeds": 2}
    return SHORT | evaluations | {"data.dir": texts, "mapping.dictionary": texts / "lexicon.fr-en"}


@pytest.fixture(scope="module")
def finished(texts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mapped")
    return folder, run(load_config("mapping", keys_for(texts)), folder)


def test_a_run_gives_vectors_scores_and_logs(finished, texts):
    folder, results = finished
    assert results["supervision"] == "weakly supervised" and results["bli"].keys() == {"en-fr", "fr-en"}
    assert results["bli"]["en-fr"]["p_at_1"] > 0.3 and results["similarity"]["en"]["ratings"]["coverage"] == 1
    assert results["classification"]["en-en"][texts.name]["accuracy"] > 0.9 and "en-fr" in results["classification"]
    assert "en-fr/p_at_1" in metrics(folder)[-1] and "train/loss" in metrics(folder / "monolingual/en")[-1]
    assert "bli en-fr  csls  P@1" in "\n".join(run_lines(results, "run"))
    word = max(read_vectors(folder / "vectors/en.vec").words, key=len)
    assert SharedSpace.load(folder).lookup([word + "s"], source="EN")[0]
    with pytest.raises(InputError, match="xljax lookup"):
        Translator.load(folder)


def test_a_moved_run_resumes_at_the_stage_that_is_missing(finished, texts, tmp_path):
    folder, results = finished
    shutil.copytree(folder, tmp_path / "run")
    for name in ("results.json", "vectors/mapping.json", "monolingual/fr.vec"):
        (tmp_path / "run" / name).unlink()
    assert run(load_config("mapping", keys_for(texts)), tmp_path / "run") == results
    assert (tmp_path / "run/vectors/fr.vec").read_bytes() == (folder / "vectors/fr.vec").read_bytes()


def test_a_warm_start_keeps_known_words_and_adds_new_ones(finished, texts, tmp_path):
    folder, _ = finished
    write_corpus(tmp_path, {"new": [f"{line} novelty" for line in lines_of(texts / "mono.en")[:300]]})
    keys = {"data.mono": f"{tmp_path / 'new'}:en,{texts / 'mono.fr'}:fr", "train.init_from": folder}
    keys |= {"train.steps": 1, "embed.learning_rate": 1e-12, "mapping.dictionary": texts / "lexicon.en-fr"}
    run(load_config("mapping", keys | {"mapping.refine_steps": 0}), tmp_path / "run")
    before, after = (read_vectors(place / "monolingual/en.vec") for place in (folder, tmp_path / "run"))
    assert set(after.words) == {*before.words, "novelty"}
    np.testing.assert_allclose([after[word] for word in before.words], before.matrix, atol=1e-5)
    with pytest.raises(InputError, match=r"embed\.dim is 24 there and 8 here"):
        run(load_config("mapping", keys | {"embed.dim": 8}), tmp_path / "other")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"data.directions": "en-es"}, "has no direction"),
        ({"data.mono": "text"}, "write FILE:LANG"),
        ({"eval.dictionary": "{}/none.txt"}, "No such file"),
        ({"eval.dictionary": "{}/lexicon.de-vi"}, "check its languages"),
        ({"eval.dictionary": "{}/lexicon.fr-en:en-fr"}, "the other way round"),
        ({"eval.classification": "{}:fr-en"}, "needs train.fr.tsv"),
        ({"mapping.init": "random"}, "must be one of"),
        ({"embed.min_count": 10**6}, "under 2 words"),
    ],
)
def test_mistakes_are_refused_before_training(texts, tmp_path, keys, message):
    keys = SHORT | {"data.dir": texts} | {key: str(value).format(texts) for key, value in keys.items()}
    with pytest.raises(InputError, match=message):
        run(load_config("mapping", keys), tmp_path)
    assert not (tmp_path / "monolingual").exists() and not (tmp_path / "config.json").exists()


def test_parallel_text_is_not_read_unless_it_is_asked_for(tmp_path):
    corpus = write_corpus(tmp_path / "corpus", {"train.en": ["a"], "train.fr": ["b"]})
    with pytest.raises(InputError, match=r"needs mono\.LANG files .* data\.use=both"):
        run(load_config("mapping", {"data.dir": corpus}), tmp_path / "run")
