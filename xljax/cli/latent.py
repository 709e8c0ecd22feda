"""Show whether two languages have met in a neural run's encoder: a PCA plot, and figures."""

import argparse
import json

from xljax.cli.translate import add_run_arguments, load_translator


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument("--corpus", required=True, metavar="DIR", help="a folder with line-aligned dev.LANG files")
    parser.add_argument("--split", choices=("dev", "test"), default="dev", help="of the corpus (default: dev)")
    parser.add_argument("--plots", metavar="DIR", help="a folder to write an SVG in, for each pair of languages")
    parser.add_argument("--json", action="store_true", help="print one object, in the form of results.json")


def run(arguments: argparse.Namespace) -> None:
    translator = load_translator(arguments)
    from xljax.cli.results import latent_lines
    from xljax.experiments.evaluate import latent_space

    options = {"source": arguments.source, "to": arguments.to, "split": arguments.split}
    results = latent_space(translator, arguments.corpus, arguments.plots, **options)
    print(json.dumps(results, indent=2, ensure_ascii=False) if arguments.json else "\n".join(latent_lines(results)))
