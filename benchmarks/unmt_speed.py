"""An iteration of the paper's unsupervised NMT beside UNdreaMT's, on the same words and vectors, in one run.

    python benchmarks/unmt_speed.py CORPUS MAPPED --undreamt CHECKOUT --peer-python /path/to/venv/bin/python

MAPPED is a folder with LANG.vec for both languages, in one space. An iteration is four updates of 50 sentences, two of
them on greedy translations. Both start untrained and draw their own batches, so speed is given in target tokens.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

from whole_process import PEERS

from xljax.runtime.process import tune_process

WARM_UP = 1
PEER_SENTENCES = 40_000


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("mapped", type=Path)
    parser.add_argument("--undreamt", help="a checkout of artetxem/undreamt")
    parser.add_argument("--peer-python", help="the Python of an environment that has PyTorch and NumPy")
    parser.add_argument("--iterations", type=int, default=8)
    parser.add_argument("--width", type=int, default=600)
    parser.add_argument("--layers", type=int, default=2, help="of the encoder, and of each decoder")
    parser.add_argument("--words", type=int, default=50_000, help="the most of each language")
    parser.add_argument("--length", type=int, default=50, help="the most words in a sentence")
    arguments = parser.parse_args()
    tune_process()
    with tempfile.TemporaryDirectory() as scratch:
        run = prepare(arguments, Path(scratch))
        found = {"xljax": time_ours(run, arguments.iterations)}
        if arguments.undreamt and arguments.peer_python:
            command = [arguments.peer_python, PEERS / "undreamt_steps.py", arguments.undreamt]
            options = [*export(run), f"--iterations={WARM_UP + arguments.iterations}", f"--cache={PEER_SENTENCES}"]
            options += [f"--hidden={arguments.width}", f"--layers={arguments.layers}"]
            options.append(f"--save={scratch}/peer")  # it always saves its models, by default where it is run
            for precision in dict.fromkeys(("float32", run.config.train.precision)):
                out = subprocess.check_output([*command, precision, str(WARM_UP), *options])
                found[f"UNdreaMT, {precision}"] = json.loads(out.splitlines()[-1])
    speeds = {name: tokens / seconds for name, (tokens, seconds) in found.items()}
    for name, (_, seconds) in found.items():
        print(f"{name:<20}{seconds / arguments.iterations:>7.2f} s an iteration{speeds[name]:>8,.0f} target tokens/s")
    ours = speeds.pop("xljax")
    print(f"Ratio to UNdreaMT's best: {ours / max(speeds.values()):.2f}" if speeds else "UNdreaMT skipped: no path")


def prepare(arguments, scratch):
    from xljax.experiments.config import SavedConfig, load_config
    from xljax.experiments.unmt import settings, stages

    vectors = ",".join(f"{path}:{path.stem}" for path in arguments.mapped.glob("*.vec"))
    keys = {"data.dir": arguments.corpus, "embed.vectors": vectors, "mapping.algorithm": "none"}
    keys |= {"model.width": arguments.width, "data.vocabulary": arguments.words}
    keys |= {"model.encoder_layers": arguments.layers, "model.decoder_layers": arguments.layers}
    keys |= {"data.max_length": arguments.length + 1}
    config = settings.checked(load_config("unmt:paper", keys))
    run, _ = stages.prepare(config, scratch, SavedConfig(scratch, config), time.monotonic())
    print(run.card.architecture, config.train.precision)
    return run


def time_ours(run, iterations):
    import jax

    from xljax.experiments.nmt.back_translation import BackTranslation
    from xljax.experiments.nmt.fitting import task_and_batches
    from xljax.runtime.sharding import to_host
    from xljax.training.stepper import Stepper

    began = time.perf_counter()
    stepper = Stepper(*task_and_batches(run, BackTranslation(run)), run.config.seed)
    print(f"Compiling took {time.perf_counter() - began:.0f} s")
    state, tokens = stepper.init(), 0
    state = stepper.placed(state._replace(params=to_host(run.first_weights(state.params))))
    for step in range(WARM_UP + iterations):
        if step == WARM_UP:
            began, tokens = time.perf_counter(), 0
        state, sums = jax.block_until_ready(stepper(state, step))
        tokens += int(sums["tokens"])
    return tokens, time.perf_counter() - began


def export(run):
    """Writes the run's words and vectors, and returns the options that name them."""
    import numpy as np

    from xljax.embeddings import SharedSpace, Vectors, write_vectors

    space = SharedSpace.load(run.folder)
    for side, (direction, (store, lines)) in zip(("src", "trg"), run.data.mono.items(), strict=True):
        words, vectors = run.tokenizer.of(direction.target), space.vectors[direction.target]
        drawn = np.random.default_rng(0).permutation(lines)[:PEER_SENTENCES]
        text = "".join(" ".join(words.pieces[token] for token in store[line][:-1]) + "\n" for line in drawn)
        (run.folder / side).write_text(text)
        write_vectors(run.folder / f"{side}.vec", Vectors(words.words, np.stack([vectors[w] for w in words.words])))
        yield from (f"--{side}={run.folder / side}", f"--{side}_embeddings={run.folder / side}.vec")


if __name__ == "__main__":
    main()
