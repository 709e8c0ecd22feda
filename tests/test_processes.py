"""Runs that are killed, starved of disk, or spread over devices."""

import shutil
import signal
import sys
import time

import pytest
from helpers import metrics, start, train_arguments, xljax

pytestmark = pytest.mark.slow

LONGER = {"train.steps": 600, "train.eval_every": 100}
EIGHT_DEVICES = {"XLA_FLAGS": "--xla_force_host_platform_device_count=8", "JAX_PLATFORMS": "cpu"}


def interrupt(arguments, ready, number):
    with start(*arguments) as process:
        while not ready():
            assert process.poll() is None, process.stderr.read().decode()
            time.sleep(0.01)
        process.send_signal(number)
        process.communicate(timeout=120)
    return process.returncode


def test_a_run_that_is_killed_and_resumed_equals_an_unbroken_one(corpus, tmp_path):
    unbroken, broken = tmp_path / "unbroken", tmp_path / "broken"
    assert xljax(*train_arguments(unbroken, corpus, LONGER))[0] == 0
    arguments, log = train_arguments(broken, corpus, LONGER), broken / "metrics.jsonl"

    def reached(step):
        return lambda: log.exists() and f'"step": {step},' in log.read_text()

    assert interrupt(arguments, reached(150), signal.SIGKILL) == -signal.SIGKILL
    assert interrupt(arguments, lambda: any(broken.glob("checkpoints/200*")), signal.SIGKILL) == -signal.SIGKILL
    assert interrupt(arguments, reached(250), signal.SIGTERM) == 128 + signal.SIGTERM
    assert interrupt(arguments, reached(350), signal.SIGINT) == 128 + signal.SIGINT
    if sys.platform == "linux":
        # A limit on the size of a file fails writes as a full disk does.
        with start(*arguments) as process:
            import resource

            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (30_000, 30_000))
            _, error = process.communicate(timeout=300)
        assert process.returncode == 1 and b"Traceback" not in error
    status, _, error = xljax(*arguments)
    assert status == 0 and "Resuming from step" in error
    assert metrics(broken) == metrics(unbroken)
    for name in ("model.safetensors", "results.json"):
        assert (broken / name).read_bytes() == (unbroken / name).read_bytes()


def test_eight_devices_give_the_losses_of_one_and_their_checkpoint_opens_on_one(trained, corpus, tmp_path):
    status, _, error = xljax(*train_arguments(tmp_path, corpus, {"mesh.fsdp": 8}), env=EIGHT_DEVICES)
    assert status == 0 and "on 8 cpu devices (8 fsdp)" in error, error
    for eight, one in zip(metrics(tmp_path), metrics(trained), strict=True):
        key = "train/loss" if "train/loss" in one else "dev/loss"
        assert eight[key] == pytest.approx(one[key], rel=1e-3)
    model = (tmp_path / "model.safetensors").read_bytes()
    for name in ("results.json", "model.safetensors"):
        (tmp_path / name).unlink()
    shutil.rmtree(tmp_path / "hypotheses")
    status, _, error = xljax(*train_arguments(tmp_path, corpus))
    assert status == 0 and "Resuming from step 100" in error
    assert (tmp_path / "model.safetensors").read_bytes() == model


def test_embedding_that_is_stopped_and_resumed_equals_an_unbroken_one(corpus, tmp_path, monkeypatch):
    monkeypatch.delenv("JAX_DISABLE_MOST_OPTIMIZATIONS")

    def arguments(name):
        return "embed", corpus / "train.en", tmp_path / name, "--dim=16", "--epochs=1500"

    log = tmp_path / ".broken.vec.work/state/metrics.jsonl"
    assert xljax(*arguments("unbroken.vec"))[0] == 0
    stopped = interrupt(arguments("broken.vec"), lambda: log.exists() and log.stat().st_size, signal.SIGTERM)
    assert stopped == 128 + signal.SIGTERM and not (tmp_path / "broken.vec").exists()
    status, _, error = xljax(*arguments("broken.vec"))
    assert status == 0 and "Resuming from step" in error
    assert (tmp_path / "broken.vec").read_bytes() == (tmp_path / "unbroken.vec").read_bytes()
