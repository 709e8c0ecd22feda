"""Translate standard input with a trained run, a line for a line."""

import argparse
import sys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", help="a run folder")
    parser.add_argument("--from", dest="source", metavar="LANG", help="the language of the input")
    parser.add_argument("--to", metavar="LANG", help="the language to write, if the model has several")
    parser.add_argument("--beam", type=int, metavar="N", help="1 is greedy (default: the run's decode.beam)")
    parser.add_argument("--bert", metavar="FOLDER", help="where a fused model's BERT is, if it has moved")


def run(arguments: argparse.Namespace) -> None:
    from xljax.runtime.process import tune_process

    tune_process()
    from xljax.data.text import arriving_lines
    from xljax.serving.translator import Translator

    translator = Translator.load(arguments.folder, bert=arguments.bert)
    options = {"to": arguments.to, "source": arguments.source, "beam": arguments.beam}
    translator.translate([], **options)  # refuses a wrong option before any input arrives
    for lines in arriving_lines(sys.stdin.fileno(), "standard input"):
        print(*translator.translate(lines, **options), sep="\n", flush=True)
