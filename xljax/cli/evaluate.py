"""Score a trained run on another corpus, with the right context and a wrong one, or on contrastive sets."""

import argparse
import json

from xljax.cli.translate import add_run_arguments, load_translator
from xljax.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument("--corpus", metavar="DIR", help="a folder with test.LANG files, and test.docids")
    parser.add_argument("--split", choices=("test", "dev"), default="test", help="of the corpus (default: test)")
    parser.add_argument("--contrastive", nargs="+", default=[], metavar="FILE", help="DiscEvalMT's JSON, or JSON Lines")
    parser.add_argument("--json", action="store_true", help="print one object, in the form of results.json")


def run(arguments: argparse.Namespace) -> None:
    if not (arguments.corpus or arguments.contrastive):
        raise InputError("there is nothing to score; give --corpus or --contrastive")
    translator = load_translator(arguments)
    from xljax.cli.results import translation_lines
    from xljax.experiments.evaluate import evaluate

    options = {"source": arguments.source, "to": arguments.to, "split": arguments.split}
    results = evaluate(translator, arguments.corpus, arguments.contrastive, **options)
    print(
        json.dumps(results, indent=2, ensure_ascii=False) if arguments.json else "\n".join(translation_lines(results))
    )
