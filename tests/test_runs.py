import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import lines_of, metrics, train, train_arguments, write_corpus
from reference.tiny_bert import write_tiny_bert

from xljax import InputError, Translator
from xljax.cli import main
from xljax.evaluation.scores import score
from xljax.experiments.config import load_config
from xljax.experiments.nmt import sizing
from xljax.runtime.run_folder import claim
from xljax.serving.saved_model import SavedModel


def test_a_run_leaves_its_results_and_can_be_moved(trained, corpus, tmp_path):
    results = json.loads((trained / "results.json").read_text())
    hypotheses = lines_of(trained / "hypotheses" / "test.ja-vi")
    assert score([hypotheses], lines_of(corpus / "test.vi"), "vi")[0].items() <= results["test"]["ja-vi"].items()
    losses = [row["dev/loss"] for row in metrics(trained) if "dev/loss" in row]
    assert losses[1] < losses[0] and list(trained.glob("tensorboard/events.*"))
    moved = shutil.copytree(trained, tmp_path / "moved")
    assert Translator.load(moved).translate(lines_of(corpus / "test.ja"), to="vi") == hypotheses


def test_a_finished_run_is_not_run_again(trained, corpus):
    before = (trained / "model.safetensors").stat().st_mtime_ns
    assert train(trained, corpus) == json.loads((trained / "results.json").read_text())
    assert (trained / "model.safetensors").stat().st_mtime_ns == before


def test_resuming_a_finished_run_says_so_and_prints_its_results(trained, corpus, capsys):
    bleu = json.loads((trained / "results.json").read_text())["test"]["ja-vi"]["bleu"]
    assert main(train_arguments(trained, corpus)) == 0
    printed = capsys.readouterr()
    assert "already finished" in printed.err and f"test ja-vi  BLEU {bleu:.2f}" in printed.out


def test_a_conflicting_config_is_refused(trained, corpus):
    with pytest.raises(InputError, match=r"model\.width \(was 32, now 64\), seed"):
        train(trained, corpus, {"model.width": 64, "seed": 3})


def test_a_changed_corpus_is_refused(corpus, tmp_path):
    copy = shutil.copytree(corpus, tmp_path / "corpus")
    with pytest.raises(ArithmeticError, match="not finite"):
        train(tmp_path / "run", copy, {"train.learning_rate": 1e30})
    assert not (tmp_path / "run" / "model.safetensors").exists()
    write_corpus(copy, {"train.vi": lines_of(corpus / "train.vi")[::-1]})
    with pytest.raises(InputError, match="the corpus has changed"):
        train(tmp_path / "run", copy, {"train.learning_rate": 1e30})


def test_a_folder_in_use_or_with_other_files_is_refused(corpus, tmp_path):
    with claim(tmp_path), pytest.raises(InputError, match="another process"):
        train(tmp_path, corpus)
    with pytest.raises(InputError, match="holds files"):
        train(corpus, corpus)


def test_a_second_process_is_refused(tmp_path):
    code = "import pathlib, xljax.runtime.run_folder as folder; folder.claim(pathlib.Path()).__enter__()"
    with claim(tmp_path):
        second = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert "InputError: another process is training" in second.stderr


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("train.step", 1, r"did you mean train\.steps"),
        ("train.steps", "x", "whole number"),
        ("model.dropout", 1, "below 1"),
        ("train.select", "x", "bleu, loss"),
    ],
)
def test_a_bad_key_or_value_is_refused(corpus, tmp_path, key, value, message):
    with pytest.raises(InputError, match=message):
        train(tmp_path, corpus, {key: value})


def test_the_model_grows_with_the_budget_and_the_corpus():
    def width(minutes, tokens):
        config = load_config("multilingual", {"train.minutes": minutes})
        sizing.derive(config, sizing.Workload(tokens, 1000, 1000, 3000))
        return config.model.width

    assert width(0.001, 10**8) == width(10**6, 10**4) < width(10**6, 10**6) < width(10**6, 10**8)


def test_fifty_untidy_pairs_train_within_a_time_budget(corpus, tmp_path):
    english, french = (lines_of(corpus / f"train.{code}")[:50] for code in ("en", "fr"))
    files = {
        "train.en": [*english, "", "word " * 5000, "<2fr> </s> |||"],
        "train.fr": [*french, "x", "mot", "<script>"],
    }
    files |= {
        f"{split}.{code}": [side[0], "", "new " * 300]
        for split in ("dev", "test")
        for code, side in (("en", english), ("fr", french))
    }
    keys = {
        "data.directions": "en-fr",
        "data.vocabulary": 32000,
        "train.steps": 10**6,
        "train.eval_every": 10**6,
        "train.minutes": 0.1,
    }
    results = train(tmp_path / "run", write_corpus(tmp_path / "corpus", files), keys)
    assert results["data"]["train"]["en-fr"] == {"pairs": 51, "empty": 1, "too_long": 1}
    assert (results["test"]["en-fr"]["lines"], results["test"]["en-fr"]["lines_in_train"]) == (3, 1)
    assert (
        json.loads((tmp_path / "run/config.json").read_text())["resolved"]["train"]["steps"]
        == results["training"]["steps"]
        < 10**6
    )


def test_timing_the_first_steps_skips_no_evaluation(corpus, tmp_path):
    train(tmp_path, corpus, {"train.minutes": 60, "train.steps": 40, "train.eval_every": 4, "train.patience": 0})
    assert [row["step"] for row in metrics(tmp_path) if "dev/loss" in row] == list(range(4, 41, 4))


def test_a_warm_start_on_a_new_language_keeps_each_known_embedding(trained, corpus, tmp_path):
    keys = {"data.directions": "en-de", "train.init_from": trained, "train.steps": 1, "train.learning_rate": 1e-12}
    train(tmp_path, corpus, keys)
    old, new = SavedModel.load(trained), SavedModel.load(tmp_path)
    rows = [new.tokenizer.pieces.index(piece) for piece in old.tokenizer.pieces]
    assert len(new.tokenizer) > len(old.tokenizer) and rows != sorted(rows)
    np.testing.assert_allclose(new.params["embedding"][rows], old.params["embedding"], atol=1e-6)
    np.testing.assert_allclose(
        new.params["decoder_0"]["qkv"]["kernel"], old.params["decoder_0"]["qkv"]["kernel"], atol=1e-6
    )


def test_a_warm_start_from_another_shape_is_refused(trained, corpus, tmp_path):
    with pytest.raises(InputError, match=r"model\.width is 32 there and 64 here"):
        train(tmp_path, corpus, {"train.init_from": trained, "model.width": 64})


def test_the_papers_recipe_trains_plain_then_fused_and_remembers_its_bert(corpus, tmp_path):
    bert = write_tiny_bert(tmp_path / "bert")
    keys = {"data.directions": "vi-en", "model.ffn": 32, "bert.name": bert, "train.plain_steps": 50, "train.steps": 50}
    results = train(
        tmp_path / "run",
        corpus,
        keys | {"train.warmup": 10, "train.learning_rate": 3e-3, "data.extra": ""},
        "bert_fused:paper",
    )
    assert results["baseline"]["test"].keys() == results["test"].keys() == {"vi-en"}
    assert metrics(tmp_path / "run")[0]["train/loss"] < metrics(tmp_path / "run/plain")[0]["train/loss"]
    moved = bert.rename(tmp_path / "moved")
    assert len(Translator.load(tmp_path / "run", bert=moved).translate(["Tạ bơi", ""])) == 2
    write_tiny_bert(bert, seed=1)
    with pytest.raises(InputError, match="differs from the one"):
        Translator.load(tmp_path / "run")
