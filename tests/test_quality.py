"""Floors on the demo corpus."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import lines_of

from xljax.data.demo import demo_corpus
from xljax.experiments.config import load_config
from xljax.experiments.run import run

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("optimised")]
ROOT = Path(__file__).parents[1]


def test_the_readmes_first_command(tmp_path):
    arguments = shlex.split(re.search(r"python (-m xljax\.main .*)", (ROOT / "README.md").read_text())[1])
    # Smaller, or this one test would take a quarter of the time for all.
    keys = {"data.directions": "ja-vi", "bert.layer": 2, "model.width": 64, "train.steps": 600}
    keys |= {"train.batch_tokens": 768, "train.select": "loss"}
    arguments += [f"--workdir={tmp_path}", *(f"--config.{key}={value}" for key, value in keys.items())]
    out = subprocess.check_output([sys.executable, *arguments], cwd=ROOT).decode()
    results = json.loads((tmp_path / "results.json").read_text())
    assert "translation:" in out and "synthetic" in out
    assert results["test"]["ja-vi"]["bleu"] >= 80


def test_one_model_translates_six_directions(tmp_path):
    keys = {"data.directions": "ja-vi,vi-ja,ja-en,en-ja,vi-en,en-vi", "train.steps": 1500}
    keys |= {"model.width": 64, "train.batch_tokens": 768, "train.select": "loss"}
    results = run(load_config("multilingual", keys), tmp_path)
    assert len(results["test"]) == 6 and all(scores["bleu"] >= 70 for scores in results["test"].values())


def test_the_demos_languages_align_without_a_dictionary(tmp_path):
    results = run(load_config("mapping", {"data.directions": "de-en,fr-en", "train.minutes": 10}), tmp_path)
    assert len(results["bli"]) == 6
    assert all(scores["p_at_1"] >= 0.8 and scores["aligned"] for scores in results["bli"].values())


def test_the_demo_is_translated_without_parallel_text_and_its_vectors_gain(tmp_path):
    keys = {"pseudo.control": "de", "pseudo.extras": "bivec,reuse", "phrase.rounds": 2}
    results = run(load_config("pseudo_corpus", keys), tmp_path)
    assert all(
        scores["bleu"] >= 90 for stage in (results, results["variants"]["reuse"]) for scores in stage["test"].values()
    )
    assert results["bli"]["en-fr"]["mrr"] > results["baseline"]["bli"]["en-fr"]["mrr"]
    assert all(results["variants"][name]["bli"]["en-fr"]["p_at_1"] >= 0.9 for name in ("control", "bivec"))
    assert results["comparison"].keys() == {"fr", "control", "bivec", "reuse"}


@pytest.mark.parametrize(
    ("keys", "reach"),
    [
        ({}, 1),
        ({"context.sentences": 3, "context.encoder": "concat"}, 3),
        ({"model.style": "lstm", "context.encoder": "hierarchical", "context.form": "2-to-2"}, 1),
    ],
)
def test_the_demos_pronouns_are_right_as_far_back_as_the_model_sees(tmp_path, keys, reach):
    results = run(
        load_config(
            "context",
            keys
            | {
                "model.width": 64,
                "train.steps": 600,
                "train.batch_tokens": 512,
                "train.eval_every": 600,
                "train.select": "loss",
            },
        ),
        tmp_path,
    )
    corpus = demo_corpus("pronouns")
    rows = list(
        zip(
            *map(lines_of, (corpus / "test.antecedents", corpus / "test.en", tmp_path / "hypotheses/test.ja-en")),
            strict=True,
        )
    )
    for distance in (1, 2, 3):
        # The pronoun is the first word.
        written = np.mean([right.split()[0] == ours.split()[0] for back, right, ours in rows if int(back) == distance])
        preferred = results["contrastive"]["ja-en"]["test"]["kinds"][f"{distance} back"]["accuracy"]
        assert min(written, preferred) >= 0.95 if distance <= reach else max(written, preferred) < 0.5
