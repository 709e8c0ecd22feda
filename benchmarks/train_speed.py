"""Training speed beside Eole: the same model shape on the same batches, in one run.

    python benchmarks/train_speed.py CORPUS ja-vi --work DIR --peer-python /path/to/venv/bin/python

Each system trains on the same sentence pairs at each step, in its own layout: we pack them into rows, and
Eole pads them. As padding costs Eole dearly, it is also timed on the same pairs sorted into batches by
length, as its own loader would make them. The ratio is against Eole's best.
"""

import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from jobs import SHAPE
from whole_process import PEERS, parser_for

from xljax.runtime.process import tune_process

WARM_UP = 5


def main():
    parser = parser_for(__doc__)
    parser.add_argument("corpus")
    parser.add_argument("direction")
    parser.add_argument("--config", default="multilingual", help="context:paper for the LSTM")
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    tune_process()
    arguments.work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=arguments.work.resolve()) as scratch:
        time_ours, job = prepare(arguments, Path(scratch))
        speeds = {}
        for _ in range(arguments.rounds):
            measured = {"xljax": time_ours()}
            if arguments.peer_python:
                command = [arguments.peer_python, PEERS / "eole_steps.py", job]
                measured |= json.loads(subprocess.check_output(command, cwd=scratch).splitlines()[-1])
            for name, speed in measured.items():
                speeds.setdefault(name, []).append(speed)
    medians = {name: statistics.median(values) for name, values in speeds.items()}
    for name, values in speeds.items():
        print(f"{name:<44}{medians[name]:>8,.0f} target tokens/s  ({min(values):,.0f} to {max(values):,.0f})")
    ours = medians.pop("xljax")
    print(f"Ratio to Eole's best: {ours / max(medians.values()):.2f}" if medians else "Eole skipped: no --peer-python")


def prepare(arguments, scratch):
    """A function that times our steps, and the same job for Eole."""
    import jax

    from xljax.experiments.config import SavedConfig, load_config
    from xljax.experiments.nmt.fitting import build_task
    from xljax.experiments.nmt.preparation import Prepared
    from xljax.experiments.nmt.settings import checked
    from xljax.experiments.sources import gather
    from xljax.training.stepper import Stepper

    keys = {"data.dir": arguments.corpus, "data.directions": arguments.direction, "train.minutes": 10}
    keys |= SHAPE if arguments.config == "multilingual" else {}
    config = checked(load_config(arguments.config, keys | {"context.sentences": 0}))
    run = Prepared(config, scratch, SavedConfig(scratch, config), gather(config))
    stepper = Stepper(build_task(run), run.sampler, config.seed)
    steps = range(WARM_UP + arguments.steps)
    batches = [
        [(e.source.tolist(), e.target.tolist()) for row in run.sampler.rows(step)[1] for e in row] for step in steps
    ]
    job = {"model": run.card.architecture, "batches": batches, "warm_up": WARM_UP}
    job["smoothing"] = config.train.label_smoothing
    (scratch / "job.json").write_text(json.dumps(job))
    print(run.card.architecture, config.train.precision)

    def time_ours():
        state = stepper.init()
        for step in steps:
            if step == WARM_UP:
                jax.block_until_ready(state)
                began = time.perf_counter()
            state, _ = stepper(state, step)
        jax.block_until_ready(state)
        return sum(len(target) for batch in batches[WARM_UP:] for _, target in batch) / (time.perf_counter() - began)

    return time_ours, scratch / "job.json"


if __name__ == "__main__":
    main()
