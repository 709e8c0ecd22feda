"""`xljax bli` beside VecMap's `eval_translation.py` on the same mapped files, and alone on large random ones.

python benchmarks/bli_speed.py source.vec target.vec --dictionary en-fr.txt --work DIR --vecmap CHECKOUT
"""

import json
import sys
from pathlib import Path

import numpy as np
from whole_process import XLJAX, parser_for, timed

from xljax.data.text import read_lines
from xljax.embeddings import Vectors, write_vectors


def main():
    parser = parser_for(__doc__)
    parser.add_argument("vectors", nargs=2)
    parser.add_argument("--dictionary", type=Path, required=True)
    parser.add_argument("--vecmap", type=Path, help="a checkout of VecMap")
    parser.add_argument("--large", type=int, default=200_000, help="words on each side of the random files")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    pairs = arguments.work / "pairs.txt"
    pairs.write_text("".join(f"{line}\n" for line in read_lines(arguments.dictionary)))
    for ours, theirs in (("csls", "csls"), ("cosine", "nn")):
        run = timed(*XLJAX, "bli", *arguments.vectors, "--dictionary", pairs, "--retrieval", ours, "--json")
        scores = json.loads(run.output)
        print(
            f"xljax {ours}: {run.seconds:.1f} s, Coverage: {scores['coverage']:.2%}  Accuracy: {scores['p_at_1']:.2%}"
        )
        if arguments.vecmap:
            script = arguments.peer_python or sys.executable, arguments.vecmap / "eval_translation.py"
            run = timed(*script, *arguments.vectors, "-d", pairs, "--retrieval", theirs)
        print(f"VecMap {theirs}: {run.seconds:.1f} s, {run.output.strip()}" if arguments.vecmap else "VecMap skipped")
    if arguments.large:
        run = timed(*XLJAX, "bli", *random_files(arguments.work, arguments.large, pairs), "--dictionary", pairs)
        print(f"xljax on {arguments.large:,} x 300 a side: {run.seconds:.0f} s, {run.gigabytes:.2f} GB")


def random_files(folder, size, pairs):
    words = [f"w{row}" for row in range(size)]
    pairs.write_text("".join(f"{word} {word}\n" for word in words[:3000]))
    for seed in range(2):
        write_vectors(
            folder / f"{seed}.vec", Vectors(words, np.random.default_rng(seed).random((size, 300), "f") - 0.5)
        )
        yield folder / f"{seed}.vec"


if __name__ == "__main__":
    main()
