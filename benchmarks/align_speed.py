"""Our word alignment beside fast_align's `-d -o -v` and atools, whole process against whole process.

    python benchmarks/align_speed.py train.ja train.en --langs ja en --work DIR --peers BIN

Each aligns the same words in both directions, and joins the links by grow-diag-final-and.
"""

import sys
from pathlib import Path

from whole_process import parser_for, timed, write_words

OUTPUTS = ("forward", "backward", "joined")


def main():
    parser = parser_for(__doc__)
    parser.add_argument("texts", nargs=2, type=Path)
    parser.add_argument("--langs", nargs=2, required=True)
    parser.add_argument("--peers", type=Path, help="a folder of the peers' programs")
    arguments = parser.parse_args()
    work = arguments.work
    write_words(work / "pairs", arguments.texts, arguments.langs)
    ours = [sys.executable, Path(__file__).with_name("phrase_parts.py"), "align", work / "pairs", work / "ours"]
    for name in ("xljax, first use", "xljax"):
        run = timed(*ours, cache=work / "cache")
        print(f"{name}: {run.seconds:.1f} s, {run.gigabytes:.1f} GB", flush=True)
    if not arguments.peers:
        return print("fast_align skipped: no --peers")
    theirs = [arguments.peers / "fast_align", "-i", work / "pairs", "-d", "-o", "-v"]
    joining = [arguments.peers / "atools", "-i", work / "forward", "-j", work / "backward", "-c", "grow-diag-final-and"]
    seconds = 0
    for name, command in zip(OUTPUTS, (theirs, [*theirs, "-r"], joining), strict=True):
        run = timed(*command, quiet=True)
        (work / name).write_text(run.output)
        seconds += run.seconds
        first, second = links(work / name), links(work / f"ours.{name}")
        print(f"{name}: {len(first & second) / len(first | second):.2%} of the links that either has are in both")
    print(f"fast_align and atools: {seconds:.1f} s")


def links(path):
    return {hash((at, link)) for at, line in enumerate(path.read_text().splitlines()) for link in line.split()}


if __name__ == "__main__":
    main()
