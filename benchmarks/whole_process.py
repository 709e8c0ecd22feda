"""What the benchmarks share: timing whole processes, and making and scoring their files."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from xljax.data.text import opened, read_lines

PEERS = Path(__file__).resolve().with_name("peers")
XLJAX = [sys.executable, "-c", "import sys, xljax.cli; sys.exit(xljax.cli.main())"]


class Finished(NamedTuple):
    seconds: float
    gigabytes: float  # at the peak
    output: str
    stages: dict[str, float]  # their seconds


def parser_for(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True, help="a folder for the files that are made")
    parser.add_argument("--peer-python", help="the Python of an environment that has the peers")
    return parser


def timed(*command, stdin=None, cache=None, quiet=False):
    """With an empty cache unless one is given, so that compiling is counted."""
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile() as text, tempfile.TemporaryFile() as output:
        with opened(Path(stdin or os.devnull)) as given:
            shutil.copyfileobj(given, text)
        text.seek(0)
        streams = {"stdin": text, "stdout": output, "stderr": subprocess.PIPE}
        environment, log = os.environ | {"XLJAX_CACHE": str(cache or empty)}, [(time.monotonic(), "Starting")]
        with subprocess.Popen(map(str, command), env=environment, text=True, errors="replace", **streams) as run:
            for line in run.stderr:
                log.append((time.monotonic(), line))
                print(end="" if quiet else line, file=sys.stderr)
            _, status, usage = os.wait4(run.pid, 0)
        log.append((time.monotonic(), ""))
        if status:
            sys.exit("".join(line for _, line in log[1:][-10:]) + f"failed: {command}")
        output.seek(0)
        return Finished(log[-1][0] - log[0][0], usage.ru_maxrss * 1024 / 1e9, output.read().decode(), _stages(log))


def _stages(log):
    """A line of progress that starts with a word such as "Training" starts that stage."""
    stages, stage = Counter(), ""
    for (began, line), (ended, following) in pairwise(log):
        # A count of work done comes only after a while, and so names the time before it.
        line = following if re.search(r" \d+/\d+, \S+ left", following) else line
        stage = found[0].lower() if (found := re.match(r"(?!Nothing)[A-Z][a-z]+ing\b|BERT", line)) else stage
        stages[stage] += ended - began
    return stages


def write_words(path, texts, languages):
    """Lines of words, with ||| between the texts. A line with a side of no words or of over 100 is left out."""
    from xljax.data.words import WordTokenizer

    sides = [map(WordTokenizer(language), read_lines(text)) for text, language in zip(texts, languages, strict=True)]
    rows = (row for row in zip(*sides, strict=True) if all(0 < len(words) <= 100 for words in row))
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(" ||| ".join(map(" ".join, row)) + "\n" for row in rows))


def bli(source, target, dictionary):
    return json.loads(subprocess.check_output([*XLJAX, "bli", source, target, "--dictionary", dictionary, "--json"]))


def precision(scores):
    right = round(scores["p_at_1"] * scores["words"])
    return f"P@1 {100 * scores['p_at_1']:.2f} ({right} of {scores['words']} words)"
