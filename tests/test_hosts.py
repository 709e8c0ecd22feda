"""Two real processes with two devices each, over loopback, against one process with one."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import TINY, lines_of, metrics, start, train_arguments, xljax
from on_hosts import do, far_batches

from xljax.data.demo import write_demo
from xljax.embeddings import Vectors, read_vectors, write_vectors
from xljax.experiments.config import load_config
from xljax.experiments.run import run
from xljax.runtime.files import cache_dir
from xljax.serving.saved_model import SavedModel

pytestmark = pytest.mark.slow

HOST = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
FEW = {"train.steps": 4, "train.eval_every": 4, "train.warmup": 1, "data.segmentations": 1, "decode.beam": 1}
NEURAL = ("multilingual", "bert_fused", "context", "unmt")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def jobs(tmp_path_factory, tiny_bert):
    corpus = tmp_path_factory.mktemp("texts")
    write_demo(corpus, train=200, held_out=13, mono=600)
    rng, pairs = np.random.default_rng(0), [line.split("\t") for line in lines_of(corpus / "lexicon.en-vi")]
    meanings, turn = rng.normal(size=(len(pairs), 16)), np.linalg.qr(rng.normal(size=(16, 16)))[0]
    noisy = meanings + 0.6 * rng.normal(size=meanings.shape)
    for name, side, matrix in (("en", 0, meanings), ("vi", 1, meanings), ("turned", 1, noisy @ turn)):
        write_vectors(corpus / f"{name}.vec", Vectors([pair[side] for pair in pairs], matrix.astype(np.float32)))

    data = {"data.dir": str(corpus), "data.directions": "en-vi", "train.precision": "float32"}
    neural = TINY | FEW | data
    mapping = data | {"embed.vectors": f"{corpus}/en.vec:en,{corpus}/turned.vec:vi", "mapping.refine_steps": 0}
    unmt = neural | {"embed.vectors": f"{corpus}/en.vec:en,{corpus}/vi.vec:vi", "mapping.algorithm": "none"}
    unmt |= {"mono.shapes": 1, "mono.start": 0, "mono.share": 1, "eval.latent": ""}
    return {
        "multilingual": ("multilingual", neural | {"mesh.fsdp": 2, "mesh.tensor": 2}),
        "bert_fused": ("bert_fused", neural | {"bert.name": str(tiny_bert), "bert.layer": 1, "mesh.tensor": 2}),
        "context": ("context:paper", neural | {"context.encoder": "gate", "train.select": "loss"}),
        "skip-gram": ("skip-gram", data | {"embed.dim": 16, "embed.epochs": 2, "mesh.fsdp": 4}),
        "mapping": ("mapping", mapping | {"mapping.dictionary": f"{corpus}/lexicon.en-vi"}),
        "pbsmt": ("pbsmt", data | {"data.use": "parallel", "phrase.tuning": 2}),
        "unmt": ("unmt", unmt | {"phrase.rounds": 1, "phrase.tuning": 0}),
    }


@pytest.fixture(scope="module")
def runs(jobs, tmp_path_factory):
    """The folder of the runs on one process, that of those on two, and each host's notes."""
    one, two, port = tmp_path_factory.mktemp("one"), tmp_path_factory.mktemp("two"), free_port()
    (two / "jobs.json").write_text(json.dumps(jobs))
    for number in range(2):
        # Caches of their own, as on a pod, but for Numba's kernels, which are slow to compile.
        (two / f"cache-{number}").mkdir()
        (two / f"cache-{number}/numba").symlink_to(cache_dir("numba"))
    hosts = [
        subprocess.Popen(
            [sys.executable, Path(__file__).with_name("on_hosts.py"), str(port), str(number), two],
            env=os.environ | HOST | {"XLJAX_CACHE": str(two / f"cache-{number}")},
        )
        for number in range(2)
    ]
    try:
        assert [host.wait(timeout=1500) for host in hosts] == [0, 0]
    finally:
        for host in hosts:
            host.kill()
    # Rounding breaks ties between word orders in the first phrase table, so both neural models start from one text.
    shutil.copytree(two / "unmt/start", one / "unmt/start")
    shutil.copy(two / "unmt/run.json", one / "unmt")
    for name, (config, keys) in jobs.items():
        do(config, {key: value for key, value in keys.items() if not key.startswith("mesh.")}, one / name)
    return one, two, [json.loads((two / f"host-{number}.json").read_text()) for number in range(2)]


def results_of(folder):
    return json.loads((folder / "results.json").read_text())


@pytest.mark.parametrize("name", NEURAL)
def test_two_hosts_give_the_losses_and_scores_of_one(runs, name):
    one, two, (first, second) = runs
    assert first[name]["results"] == second[name]["results"] == results_of(two / name)
    (ours,), (theirs,) = metrics(two / name), metrics(one / name)
    assert ours["dev/loss"] == pytest.approx(theirs["dev/loss"], rel=1e-3)
    assert ours == pytest.approx(theirs, rel=0.02, abs=0.02)
    for direction, scores in results_of(one / name)["test"].items():
        assert results_of(two / name)["test"][direction]["chrf"] == pytest.approx(scores["chrf"], abs=0.1)
        assert lines_of(two / name / f"hypotheses/test.{direction}")


@pytest.mark.parametrize("name", ["multilingual", "bert_fused", "unmt"])
def test_every_dev_sentence_is_counted_once(runs, jobs, name):
    folder = runs[1] / name
    references = SavedModel.load(folder).tokenizer.encode(lines_of(Path(jobs[name][1]["data.dir"], "dev.vi")))
    tokens, (row,) = sum(map(len, references)), metrics(folder)
    # A reference is counted without its EOS.
    assert (row["dev/tokens/scored"], row["dev/tokens/references"]) == (tokens, tokens - len(references))


def test_two_hosts_give_the_vectors_and_the_mapping_of_one(runs):
    np.testing.assert_allclose(*(read_vectors(f / "skip-gram/monolingual/en.vec").matrix for f in runs[:2]), atol=1e-4)
    one, two = (folder / "mapping" for folder in runs[:2])
    sides = ([read_vectors(f / f"vectors/{name}.vec").matrix for name in ("en", "vi")] for f in (one, two))
    np.testing.assert_allclose(*(x @ y.T for x, y in sides), atol=1e-3)
    for key in ("p_at_1", "mrr"):
        assert results_of(two)["bli"]["en-vi"][key] == pytest.approx(results_of(one)["bli"]["en-vi"][key], abs=0.01)


def test_two_hosts_tune_and_decode_phrases_exactly_as_one(runs):
    assert results_of(runs[1] / "pbsmt") == results_of(runs[0] / "pbsmt")
    one, two = ((folder / "pbsmt/phrases/en-vi/decoder.json").read_text() for folder in runs[:2])
    assert one == two
    assert lines_of(runs[1] / "unmt/pseudo/en-vi/train.en") == lines_of(runs[0] / "unmt/pseudo/en-vi/train.en")


def test_the_hosts_divide_the_work_and_only_the_first_learns_the_tokenizer(runs):
    first, second = runs[2]
    assert (first["once"], second["once"]) == (True, False)
    assert first["batches"] == second["batches"] == far_batches()
    assert first["own_rows"] == [0, 1, 2, 3] and second["own_rows"] == [4, 5]
    assert [host["multilingual"]["done"].get("tokenizers") for host in (first, second)] == [1, None]
    lines = first["multilingual"]["results"]["test"]["en-vi"]["lines"]
    assert first["multilingual"]["done"]["translated"] + second["multilingual"]["done"]["translated"] == lines
    for name, work in (
        ("multilingual", "translated"),
        ("bert_fused", "bert"),
        ("pbsmt", "searched"),
        ("unmt", "searched"),
    ):
        assert first[name]["done"][work] == pytest.approx(second[name]["done"][work], rel=0.2)


def pair(*arguments, second=()):
    shared = f"--coordinator=127.0.0.1:{free_port()}", "--processes=2"
    return [
        start(*arguments, *shared, f"--process-id={number}", *more, env=HOST)
        for number, more in enumerate([(), second])
    ]


def ends(hosts):
    """Each one's exit status and stderr."""
    try:
        errors = [host.communicate(timeout=120)[1].decode() for host in hosts]
    finally:
        for host in hosts:
            host.kill()
    return [host.returncode for host in hosts], errors


def test_a_run_survives_a_signal_to_one_host_and_the_death_of_one_and_resumes_on_another_mesh(corpus, tmp_path):
    keys = FEW | {"train.steps": 100, "train.eval_every": 10, "data.directions": "ja-vi", "train.select": "loss"}
    unbroken, broken = tmp_path / "unbroken", tmp_path / "broken"
    arguments = train_arguments(f"file://{broken}", corpus, keys)

    def saved_step():
        return max((int(path.name) for path in broken.glob("checkpoints/*") if path.name.isdecimal()), default=0)

    def after_a_checkpoint():
        hosts, before = pair(*arguments, "--config.mesh.fsdp=2"), saved_step()
        while saved_step() == before:
            assert all(host.poll() is None for host in hosts), ends(hosts)
            time.sleep(0.05)
        return hosts

    hosts = after_a_checkpoint()
    hosts[1].send_signal(signal.SIGTERM)
    statuses, errors = ends(hosts)
    assert statuses == [128 + signal.SIGTERM] * 2 and all(f"stopped at step {saved_step()};" in e for e in errors)

    hosts = after_a_checkpoint()
    hosts[1].kill()
    statuses, errors = ends(hosts)
    assert 0 not in statuses and "Resuming from step" in errors[0] and saved_step() < 100

    status, _, error = xljax(*arguments)
    assert status == 0 and "Resuming from step" in error, error
    run(load_config("multilingual", TINY | keys | {"data.dir": corpus}), unbroken)
    assert len(metrics(broken)) == len(metrics(unbroken)) == 12
    for ours, theirs in zip(metrics(broken), metrics(unbroken), strict=True):
        assert ours == pytest.approx(theirs, rel=1e-3)


def test_a_mistake_on_one_host_ends_both_with_its_message(corpus, tmp_path):
    statuses, errors = ends(pair(*train_arguments(tmp_path, corpus), second=["--config.data.dir=/no/such"]))
    assert statuses == [2, 2] and all("/no/such: no such folder" in e and "Traceback" not in e for e in errors)
