"""`xljax map` beside VecMap's `--unsupervised`, whole process against whole process.

    python benchmarks/map_speed.py en.vec fr.vec --dictionary en-fr.txt --work DIR --vecmap CHECKOUT

VecMap takes hours. `--iterations N` times only its first N; since it never makes fewer than 255, the quickest
of them gives a lower bound on its time.
"""

import re
import subprocess
import sys
from itertools import islice
from pathlib import Path

from whole_process import XLJAX, bli, parser_for, precision, timed

FEWEST_ITERATIONS = 255


def main():
    parser = parser_for(__doc__)
    parser.add_argument("vectors", nargs=2)
    parser.add_argument("--dictionary", required=True)
    parser.add_argument("--vecmap", type=Path, help="a checkout of VecMap")
    parser.add_argument("--iterations", type=int)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    mapped, slowest = [arguments.work / "source.vec", arguments.work / "target.vec"], 0
    for init, seed in [("auto", 0), *(("unsupervised", seed) for seed in range(arguments.seeds))]:
        run = timed(*XLJAX, "map", *arguments.vectors, arguments.work, "--init", init, "--seed", seed)
        slowest, scores = max(slowest, run.seconds), bli(*mapped, arguments.dictionary)
        print(f"xljax --init {init} --seed {seed}: {run.seconds:.1f} s, {precision(scores)}", flush=True)
    if not arguments.vecmap:
        return print("VecMap skipped: no --vecmap")
    python = arguments.peer_python or sys.executable
    command = [python, arguments.vecmap / "map_embeddings.py", "--unsupervised", "-v", *arguments.vectors, *mapped]
    if arguments.iterations:
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            matches = filter(None, (re.match(r"ITERATION \d+ \((.*)s\)", line) for line in process.stderr))
            quickest = min(float(match[1]) for match in islice(matches, arguments.iterations))
            process.kill()
        seconds = FEWEST_ITERATIONS * quickest
        print(f"VecMap: {quickest:.1f} s an iteration, so at least {seconds:.0f} s")
    else:
        seconds = timed(*command).seconds
        print(f"VecMap: {seconds:.0f} s, {precision(bli(*mapped, arguments.dictionary))}")
    print(f"Ratio to xljax's slowest run: {seconds / slowest:.0f}")


if __name__ == "__main__":
    main()
