"""Our language model beside KenLM's `lmplz`, whole process against whole process, from the same words.

    python benchmarks/lm_speed.py mono.en dev.en --lang en --work DIR --peers BIN

BIN has lmplz and query. Each makes an ARPA file, and KenLM's `query` scores both.
"""

import re
import sys
from pathlib import Path

from whole_process import parser_for, timed, write_words


def main():
    parser = parser_for(__doc__)
    parser.add_argument("texts", nargs=2, type=Path)
    parser.add_argument("--lang", required=True)
    parser.add_argument("--peers", type=Path, help="a folder of the peers' programs")
    parser.add_argument("--min-count", type=int, default=1, help="of n-grams of three words or more")
    arguments = parser.parse_args()
    work = arguments.work
    for text, name in zip(arguments.texts, ("train", "dev"), strict=True):
        write_words(work / name, [text], [arguments.lang])
    ours = [sys.executable, Path(__file__).with_name("phrase_parts.py"), "lm", work / "train"]
    commands = {
        "xljax, first use, to arrays": [*ours, work / "ours.safetensors", arguments.min_count],
        "xljax, to arrays": [*ours, work / "ours.safetensors", arguments.min_count],
        "xljax, to ARPA": [*ours, work / "ours.arpa", arguments.min_count],
    }
    if arguments.peers:
        pruning = ["--prune", 0, 0, arguments.min_count - 1] * (arguments.min_count > 1)
        files = ["--text", work / "train", "--arpa", work / "lmplz.arpa"]
        commands["lmplz, to ARPA"] = [arguments.peers / "lmplz", "-o", 5, "-S", "2G", "-T", work, *pruning, *files]
    for name, command in commands.items():
        run = timed(*command, cache=work / "cache", quiet=True)
        print(f"{name}: {run.seconds:.1f} s, {run.gigabytes:.1f} GB", flush=True)
    if not arguments.peers:
        return print("lmplz skipped: no --peers")
    for name in ("ours.arpa", "lmplz.arpa"):
        output = timed(arguments.peers / "query", work / name, stdin=work / "dev", quiet=True).output
        print(name, re.search(r"Perplexity including OOVs:\s*\S+", output)[0])


if __name__ == "__main__":
    main()
