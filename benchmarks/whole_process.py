"""What the benchmarks of word vectors share: timing whole processes, and scoring their files."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

XLJAX = [sys.executable, "-c", "import sys, xljax.cli; sys.exit(xljax.cli.main())"]


class Finished(NamedTuple):
    seconds: float
    gigabytes: float  # at the peak
    output: str


def parser_for(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True, help="a folder for the files that are made")
    parser.add_argument("--peer-python", help="the Python of an environment that has the peers")
    return parser


def timed(*command):
    """With an empty compile cache, so that compiling is counted."""
    with tempfile.TemporaryDirectory() as cache:
        began = time.monotonic()
        with subprocess.Popen(
            map(str, command), stdout=subprocess.PIPE, env=os.environ | {"XLJAX_CACHE": cache}
        ) as run:
            output = run.stdout.read().decode()
            _, status, usage = os.wait4(run.pid, 0)
        if status:
            sys.exit(f"failed: {command}")
        return Finished(time.monotonic() - began, usage.ru_maxrss * 1024 / 1e9, output)


def bli(source, target, dictionary):
    return json.loads(subprocess.check_output([*XLJAX, "bli", source, target, "--dictionary", dictionary, "--json"]))


def precision(scores):
    right = round(scores["p_at_1"] * scores["words"])
    return f"P@1 {100 * scores['p_at_1']:.2f} ({right} of {scores['words']} words)"
