"""Score two mapped vector files by bilingual lexicon induction."""

import argparse
import json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SRC.vec")
    parser.add_argument("target", metavar="TGT.vec")
    parser.add_argument("--dictionary", required=True, metavar="FILE", help="a word and a translation on each line")
    parser.add_argument("--retrieval", choices=("csls", "cosine"), default="csls", help="csls also reports cosine")
    parser.add_argument(
        "--words", type=int, default=200_000, metavar="N", help="read each file's first N (default: 200,000)"
    )
    parser.add_argument("--json", action="store_true", help="print one object, with figures from 0 to 1")


def run(arguments: argparse.Namespace) -> None:
    from xljax.runtime.process import tune_process

    tune_process()
    from xljax.cli.results import bli_line
    from xljax.embeddings import Dictionary, read_vectors
    from xljax.evaluation.bli import bli

    dictionary = Dictionary.read(arguments.dictionary)
    source, target = (read_vectors(path, arguments.words) for path in (arguments.source, arguments.target))
    scores = bli(source, target, dictionary, arguments.retrieval, arguments.words)
    print(json.dumps(scores, indent=2) if arguments.json else bli_line(scores))
