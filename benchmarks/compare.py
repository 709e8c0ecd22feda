"""Times xljax and each installed peer in turn, whole process against whole process, and prints a Markdown table.

    python benchmarks/compare.py CORPORA --work DIR --peer-python PEER/bin/python [--vecmap CHECKOUT] [--only JOB ...]

Cold is a first use, with an empty cache; warm is the median of the later rounds. Everything takes some hours.
"""

import json
import platform
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from jobs import SCRATCH, Jobs
from whole_process import parser_for, timed

from xljax.runtime.workers import cpu_count

JOBS = [name for name in vars(Jobs) if not name.startswith("_")]
# These time steps or search for a score, and print their own lines.
SCRIPTS = {
    "train_speed": [("coursera-en-zh", "en-zh")],
    "time_to_bleu": [("alt", "ja-vi"), ("multi30k", "en-de")],
}
VERSIONS = """import importlib.metadata as m, json, sys
print(json.dumps({d.name: d.version for d in m.distributions() if d.name.lower() in sys.argv[1:]}))"""
HEADER = "| Job | Input | Cold | Warm | Peak | Peer | Its time | Its peak | Ratio, cold | Ratio, warm |"
LEAST_STAGE = 0.05  # of a run's time


def main():
    parser = parser_for(__doc__)
    parser.add_argument("corpora", type=Path, help="the folder that holds alt, ntrex, kyoto and the others")
    parser.add_argument("--vecmap", type=Path, help="a checkout of VecMap")
    parser.add_argument("--only", nargs="+", choices=[*JOBS, *SCRIPTS], default=[*JOBS, *SCRIPTS], metavar="JOB")
    parser.add_argument("--rounds", type=int, default=3, help="warm ones; 0 times only the first use")
    parser.epilog = f"Jobs: {', '.join([*JOBS, *SCRIPTS])}."
    arguments = parser.parse_args()
    corpora, work, python = arguments.corpora.resolve(), arguments.work.resolve(), arguments.peer_python
    jobs = Jobs(corpora, work, python, arguments.vecmap)

    print(machine(python), HEADER, re.sub("[^|]+", "---", HEADER), sep="\n", flush=True)
    for name in (name for name in JOBS if name in arguments.only):
        for job in getattr(jobs, name)():
            print(*rows(name.replace("_", " "), job, arguments.rounds), sep="\n", flush=True)
    for script in (script for script in SCRIPTS if script in arguments.only):
        for corpus, direction in SCRIPTS[script]:
            print(f"\n{script.replace('_', ' ')}, {corpus} {direction}", flush=True)
            options = ["--work", work / corpus, *(["--peer-python", python] if python else [])]
            command = [sys.executable, Path(__file__).with_name(f"{script}.py"), corpora / corpus, direction]
            subprocess.run([*command, *options], check=True)


def machine(peer_python):
    def versions(python, names):
        found = json.loads(subprocess.check_output([python, "-c", VERSIONS, *names.split()]))
        return ", ".join(f"{name} {version}" for name, version in sorted(found.items()))

    described = Path("/proc/cpuinfo").read_text()
    model, family = (re.search(rf"{key}\s*: (.*)", described) for key in ("model name", "cpu family"))
    cpu = f"{model[1]}, family {family[1]}" if model and family else platform.machine()
    flags = ", ".join(flag for flag in ("avx2", "avx512f", "avx512_bf16", "amx_bf16") if flag in described.split())
    peers = "torch eole ctranslate2 transformers gensim fasttext"
    theirs = versions(peer_python, peers) if peer_python else "the other peers are skipped: no --peer-python"
    return f"{cpu_count()} cores of {cpu} ({flags}); {versions(sys.executable, 'jax sacrebleu')}; {theirs}.\n"


def rows(name, job, rounds):
    def once(command, cache=None):
        with tempfile.TemporaryDirectory() as scratch:
            words = (str(word).replace(SCRATCH, scratch) for word in command)
            return timed(*words, stdin=job.stdin, cache=cache, quiet=True)

    ours, theirs = [], {peer: [] for peer in job.peers}
    with tempfile.TemporaryDirectory() as cache:
        for number in range(rounds + 1):
            ours.append(once(job.ours, cache))
            if number < max(rounds, 1):
                for peer, command in job.peers.items():
                    theirs[peer].append(once(command))
    cold, warm = ours[:1], ours[1:]
    stages = [
        f"{stage} {seconds:.0f} s" for stage, seconds in cold[0].stages.items() if seconds > LEAST_STAGE * median(cold)
    ]
    label = job.size + f" ({', '.join(stages)})" * name.startswith("train")
    cells = [name, label, seconds_of(cold), seconds_of(warm), peak_of(ours)]
    for peer, runs in theirs.items() or [("", [])]:
        ratios = (f"{median(runs) / median(side):.2f}" if runs and side else "" for side in (cold, warm))
        yield f"| {' | '.join([*cells, peer, seconds_of(runs), peak_of(runs), *ratios])} |"
        cells = [""] * len(cells)


def median(runs):
    return statistics.median(run.seconds for run in runs)


def seconds_of(runs):
    times = [run.seconds for run in runs]
    digits = 2 if runs and max(times) < 1 else 1
    spread = f" ({min(times):.{digits}f}–{max(times):.{digits}f})" if len(runs) > 1 else ""
    return f"{median(runs):.{digits}f} s{spread}" if runs else ""


def peak_of(runs):
    return f"{max(run.gigabytes for run in runs):.2f} GB" if runs else ""


if __name__ == "__main__":
    main()
