"""Beam search with an LSTM beside Eole's: the same weights, sentences and beam, in one run.

    python benchmarks/decode_speed.py RUN test.en --peer-python /path/to/venv/bin/python

RUN is a sentence-level LSTM with one target language. We are timed from raw text to raw text, and Eole from
ids to ids, in batches of one length, at its best batch size. Loading and importing are left out of both.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from whole_process import PEERS

from xljax.runtime.process import tune_process


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("source", type=Path)
    parser.add_argument("--peer-python", help="the Python of an environment that has Eole")
    parser.add_argument("--lines", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    tune_process()
    import jax

    from xljax import Translator
    from xljax.data.text import clean, read_lines
    from xljax.models.recurrent import LOGIT_GAIN
    from xljax.serving.neural import NeuralEngine
    from xljax.serving.saved_model import SavedModel

    jax.config.update("jax_enable_compilation_cache", False)
    saved = SavedModel.load(arguments.run)
    engine, card, tokenizer = NeuralEngine(saved), saved.card, saved.tokenizer
    distinct = dict.fromkeys(map(clean, read_lines(arguments.source)))
    lines = [line for line in distinct if line and engine.fits(line)][: arguments.lines]
    job = {
        "model": card.architecture,
        "weights": str(arguments.run.resolve() / "model.safetensors"),
        "logit_gain": LOGIT_GAIN,
        "sources": [[tokenizer.tag(card.directions[0].target), *ids.tolist()] for ids in tokenizer.encode(lines)],
        **{key: getattr(card, key) for key in ("beam", "length_penalty", "length_ratio")},
    }

    def time_ours():
        began = time.perf_counter()
        return Translator(engine).translate(lines), time.perf_counter() - began

    ours, first = time_ours()
    seconds, theirs = {"xljax, first call, with compiling": [first], "xljax": []}, None
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "job.json").write_text(json.dumps(job))
        for _ in range(arguments.rounds):
            seconds["xljax"].append(time_ours()[1])
            if arguments.peer_python:
                command = [arguments.peer_python, PEERS / "eole_search.py", "job.json"]
                found = json.loads(subprocess.check_output(command, cwd=scratch).splitlines()[-1])
                theirs = list(map(tokenizer.decode, found["outputs"]))
                for size, taken in found["seconds"].items():
                    seconds.setdefault(f"Eole, up to {size} sentences a batch", []).append(taken)
    medians = {name: statistics.median(values) for name, values in seconds.items()}
    for name, values in seconds.items():
        print(f"{name:<36}{medians[name]:>7.1f} s  ({min(values):.1f} to {max(values):.1f})")
    if theirs is None:
        print("Eole skipped: no --peer-python")
        return
    best = min(taken for name, taken in medians.items() if name.startswith("Eole"))
    print(f"Ratio to Eole's best: {best / medians['xljax']:.2f}; with compiling, {best / first:.2f}")
    print(f"The same translation: {sum(map(str.__eq__, ours, theirs))} of {len(lines)}")
    print(f"Words written: {len(' '.join(ours).split())}, and {len(' '.join(theirs).split())} by Eole")


if __name__ == "__main__":
    main()
