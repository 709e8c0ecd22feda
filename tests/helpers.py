import contextlib
import json
import os
import subprocess
import sys

import jax
import pytest

from xljax.experiments.config import load_config
from xljax.experiments.run import run

TINY = {
    "data.directions": "ja-vi,vi-ja",
    "data.vocabulary": 700,
    "data.segmentations": 2,
    "model.width": 32,
    "model.heads": 2,
    "model.encoder_layers": 1,
    "model.decoder_layers": 1,
    "model.dropout": 0.1,
    "train.steps": 100,
    "train.eval_every": 50,
    "train.batch_tokens": 384,
    "train.precision": "float32",
    "decode.beam": 2,
}


@contextlib.contextmanager
def optimising(wanted):
    """Whether to compile as users do, here and in the commands that are started."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", not wanted)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", str(not wanted))
            yield
    finally:
        jax.config.update("jax_disable_most_optimizations", before)


def train(folder, corpus, overrides=None, config="multilingual"):
    return run(load_config(config, TINY | {"data.dir": corpus} | (overrides or {})), folder)


def train_arguments(folder, corpus, overrides=None):
    keys = TINY | {"data.dir": corpus} | (overrides or {})
    return ["train", "--config=multilingual", f"--workdir={folder}", *(f"--config.{k}={v}" for k, v in keys.items())]


def start(*arguments, env=None, **options):
    command = [sys.executable, "-c", "import sys, xljax.cli; sys.exit(xljax.cli.main())", *map(str, arguments)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, env=os.environ | (env or {}), **pipes, **options)


def xljax(*arguments, stdin=b"", **options):
    """The exit status, stdout and stderr of a command."""
    with start(*arguments, **options) as process:
        out, err = process.communicate(stdin, timeout=600)
    return process.returncode, out.decode(), err.decode()


def metrics(folder):
    rows = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
    return [{key: value for key, value in row.items() if not key.endswith(("per_second", "mfu"))} for row in rows]


def lines_of(path):
    return path.read_bytes().decode().split("\n")[:-1]


def write_corpus(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, lines in files.items():
        (folder / name).write_bytes("".join(f"{line}\n" for line in lines).encode())
    return folder


def table_entries(table):
    """{(source, target): features} of a phrase table."""
    sources = table.sources.repeat(table.offsets[1:] - table.offsets[:-1], axis=0)
    rows = zip(sources, table.targets, table.features, strict=True)
    return {(tuple(s[s >= 0].tolist()), tuple(t[t >= 0].tolist())): features for s, t, features in rows}
