"""Checks that the accelerator gives a CPU's results, trains in bfloat16 and resumes, and then times it.

    python benchmarks/accelerator.py [--corpus CORPUS --directions ja-vi]

Every run is a process of its own, through the command line. The exit status is 1 if a check fails.
"""

import argparse
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SMALL = {"data.directions": "en-vi", "model.width": 64, "model.encoder_layers": 2, "model.decoder_layers": 1}
SMALL |= {"train.batch_tokens": 1024, "train.steps": 300, "train.eval_every": 100, "train.select": "loss"}
FLOAT32, BFLOAT16 = {"train.precision": "float32"}, {"train.precision": "bfloat16"}
WORDS = {"data.directions": "en-fr", "embed.epochs": 5}
ON_CPU, EXACT = {"JAX_PLATFORMS": "cpu"}, {"JAX_DEFAULT_MATMUL_PRECISION": "highest"}
TIMED = {
    "Transformer 6+6 × 512": ("multilingual:paper", {"train.batch_tokens": 16384}),
    "Transformer 4+3 × 256": (
        "multilingual",
        {"model.width": 256, "model.encoder_layers": 4, "model.decoder_layers": 3},
    ),
    "LSTM 2+2 × 500": ("context:paper", {"train.batch_tokens": 8192}),
}


class Runs:
    def __init__(self, scratch):
        self.scratch = Path(scratch)

    def start(self, name, config, keys, env=None):
        command = [sys.executable, "-m", "xljax.main", f"--config={config}", f"--workdir={self.scratch / name}"]
        command += [f"--config.{key}={value}" for key, value in keys.items()]
        with (self.scratch / f"{name}.log").open("a") as log:
            return subprocess.Popen(command, env=os.environ | (env or {}), stdout=log, stderr=log)

    def finish(self, name, *arguments):
        if self.start(name, *arguments).wait():
            sys.exit((self.scratch / f"{name}.log").read_text())
        return json.loads((self.scratch / name / "results.json").read_text())

    def logged(self, name, key):
        path = self.scratch / name / "metrics.jsonl"
        rows = map(json.loads, path.read_text().split("\n")[:-1]) if path.exists() else ()
        return [row[key] for row in rows if key in row]

    def gap(self, first, second):
        """The most by which two runs' dev losses differ, as a share."""
        pairs = zip(self.logged(first, "dev/loss"), self.logged(second, "dev/loss"), strict=True)
        return max(abs(a / b - 1) for a, b in pairs)


def checks(runs):
    """Each one's name, its figure, and the most that that may be."""
    for name, style in (("Transformer", "modern"), ("LSTM", "lstm")):
        keys = SMALL | FLOAT32 | {"model.style": style}
        runs.finish(f"{name} cpu", "multilingual", keys, ON_CPU)
        runs.finish(name, "multilingual", keys, EXACT)
        yield f"{name}: dev loss against the CPU's", runs.gap(name, f"{name} cpu"), 0.02

    ours, theirs = (runs.finish(name, "mapping", WORDS | FLOAT32, env) for name, env in (("map", {}), ("cpu", ON_CPU)))
    gap = abs(ours["bli"]["en-fr"]["p_at_1"] - theirs["bli"]["en-fr"]["p_at_1"])
    yield "Embedding and mapping: P@1 against the CPU's", gap, 0.03

    runs.finish("bfloat16", "multilingual", SMALL | BFLOAT16)
    yield "bfloat16: dev loss against float32's", runs.gap("bfloat16", "Transformer"), 0.05

    process = runs.start("resumed", "multilingual", SMALL | BFLOAT16)
    while process.poll() is None and not runs.logged("resumed", "train/loss"):
        time.sleep(0.005)
    process.terminate()
    yield "SIGTERM: distance from exit status 143", abs(process.wait() - 128 - signal.SIGTERM), 0
    runs.finish("resumed", "multilingual", SMALL | BFLOAT16)
    yield "Resumed: dev loss against an unbroken run's", runs.gap("resumed", "bfloat16"), 0.02


def timings(runs, data, steps):
    from xljax.data.corpus import Corpus
    from xljax.data.demo import demo_corpus

    source = Corpus(Path(data["data.dir"] or demo_corpus())).text("train", data["data.directions"].split("-")[0])
    # Distinct, since a repeated line is translated once.
    lines = list(dict.fromkeys(source))[:2000]
    text = "".join(f"{line}\n" for line in lines).encode()
    for name, (config, keys) in TIMED.items():
        began = time.monotonic()
        runs.finish(name, config, data | keys | {"train.steps": steps, "train.eval_every": steps})
        speed, shares = (runs.logged(name, f"train/{key}") for key in ("tokens_per_second", "mfu"))
        mfu = f", MFU {statistics.median(shares):.1%}" if shares else ""
        yield f"{name}: {statistics.median(speed):,.0f} tokens/s{mfu}; {time.monotonic() - began:.0f} s in all"

        command = [sys.executable, "-c", "import sys, xljax.cli; sys.exit(xljax.cli.main())", "translate"]
        for use in ("first use", "second use"):
            began = time.monotonic()
            subprocess.run([*command, runs.scratch / name], input=text, stdout=subprocess.DEVNULL, check=True)
            yield f"  translating {len(lines):,} lines, {use}: {time.monotonic() - began:.1f} s"
    began = time.monotonic()
    runs.finish("words", "mapping", data | {"data.use": "both"})
    yield f"Embedding and mapping: {time.monotonic() - began:.0f} s in all"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--corpus", default="", help="for the timings (default: the demo)")
    parser.add_argument("--directions", default="ja-vi", help="one")
    parser.add_argument("--steps", type=int, default=300, help="of each timed run; 0 runs only the checks")
    parser.add_argument("--allow-cpu", action="store_true", help="try this script without an accelerator")
    arguments = parser.parse_args()
    # In a process of its own, which gives the device back.
    probe = "import jax; print(jax.default_backend(), jax.device_count(), '×', jax.devices()[0].device_kind)"
    hardware = subprocess.check_output([sys.executable, "-c", probe], text=True).strip()
    if hardware.startswith("cpu") and not arguments.allow_cpu:
        sys.exit("JAX sees no accelerator; install the cuda or tpu extra")
    print(hardware)
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XLJAX_CACHE"] = f"{scratch}/cache"
        for name, figure, most in checks(Runs(scratch)):
            print("pass" if figure <= most else "FAIL", f"{name}: {figure:.2g} (at most {most:g})", flush=True)
            failed |= not figure <= most
        data = {"data.dir": arguments.corpus, "data.directions": arguments.directions}
        for line in timings(Runs(scratch), data, arguments.steps) if arguments.steps else ():
            print(line, flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
