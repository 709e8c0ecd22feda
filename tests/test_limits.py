"""Input past each limit in docs/limits.md is refused soon, in one line, and in little memory."""

import gzip
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from xljax import InputError
from xljax.embeddings import read_vectors, vector_files
from xljax.experiments.config import load_config
from xljax.experiments.run import checked
from xljax.training.word_vectors import SkipGramSettings, WordVectorTrainer

HERE = Path(__file__).parent
_KEY_ROW = re.compile(r"^\| (`[a-z_.`, ]+`) \| ([\d,]+) \| `(\w+)` \|$", re.MULTILINE)
KEYS = [
    (config, key, int(most.replace(",", "")))
    for keys, most, config in _KEY_ROW.findall((HERE.parent / "docs/limits.md").read_text())
    for key in re.findall("`(.+?)`", keys)
]
FILES = {
    "ok.vec": b"a 1\nb 2\n",
    "ok.txt": b"a b\n",
    "rows.vec": b"10000001 2\na 1 2\n",
    "numbers.vec": b"4194305 1024\n",
    "memory.vec": b"2000000 1024\n",
    "wide.vec": b"1 4097\n",
    "wide.glove": b"a" + b" 1" * 4097,
    "line.vec": b"a 1\n" + b"b" * 1_000_001 + b" 1\n",
    "line.txt": b"a b\n" + b"b" * 1_000_001 + b"\n",
    "rows.gz": gzip.compress(b"a 1\n" * 100_000) * 101,
}
COMMANDS = {
    "map rows.vec ok.vec out": "rows.vec: over 10,000,000 rows",
    "map rows.gz ok.vec out": "rows.gz: over 10,000,000 rows",
    "map numbers.vec ok.vec out": "numbers.vec: over 4,194,304 rows",
    "map memory.vec ok.vec out": "memory.vec: no memory for 2,000,000 rows",
    "map wide.vec ok.vec out": "wide.vec, line 1: 4,097 numbers",
    "map wide.glove ok.vec out": "wide.glove, line 1: 4,097 numbers",
    "map line.vec ok.vec out": "line.vec, line 2: over 1,000,000 bytes",
    "map endless ok.vec out": "endless, line 1: over 1,000,000 bytes",
    "bli ok.vec ok.vec --dictionary line.txt": "line.txt, line 2: over 1,000,000 bytes",
    "bli ok.vec ok.vec --dictionary rows.gz": "rows.gz: over 5,000,000 lines",
    "bli ok.vec ok.vec --dictionary endless": "or 500,000,000 bytes",
    "score --lang en --ref endless ok.txt": "endless, line 1: over 1,000,000 bytes",
    "embed endless out.vec": "endless, line 1: over 1,000,000 bytes",
    "embed ok.txt out.vec --dim 4097": "to 4,096",
    "lookup out a --top 10001": "to 10,000",
    "grid --config=multilingual --seeds 10001": "at most 10,000 runs",
    "plan --config=multilingual --devices 1000000": "--devices must be from 1 to",
} | {f"train --config={config} --config.{key}={most + 1}": f", not {most + 1}" for config, key, most in KEYS}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_input_past_each_limit_is_refused_within_seconds_under_a_cap(tmp_path):
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)
    with (tmp_path / "endless").open("wb") as sparse:
        sparse.truncate(8 * 10**9)
    done = subprocess.run(
        [sys.executable, HERE / "past_limits.py"],
        input=json.dumps([command.split() for command in COMMANDS]),
        cwd=tmp_path,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "JAX_PLATFORMS": "cpu"},  # each thread reserves address space
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    for (command, message), line in zip(COMMANDS.items(), done.stdout.splitlines(), strict=True):
        status, error, seconds = json.loads(line)
        assert (status, error.count("\n")) == (2, 1) and message in error and seconds < 15, (command, error)


def test_each_key_may_reach_its_stated_limit():
    assert len(KEYS) > 30
    for config, key, most in KEYS:
        checked(load_config(config, {key: most} | ({"embed.longest": most} if key == "embed.shortest" else {})))


def test_the_largest_public_vector_files_are_within_the_limits(tmp_path):
    assert vector_files.most_words(1024) > 2_000_000 and vector_files.most_words(300) > 9_000_000
    (tmp_path / "huge.vec").write_text("99000000 1\na 1\nb 2\n")
    assert read_vectors(tmp_path / "huge.vec", 2).words == ["a", "b"]


def test_too_many_words_to_embed_are_refused():
    words = 2**20 + 1
    corpus = SimpleNamespace(words=["a"] * words, counts=np.full(words, 5))
    with pytest.raises(InputError, match="text has over 1,048,576 words"):
        WordVectorTrainer(corpus, SkipGramSettings(dim=4096), "text")
