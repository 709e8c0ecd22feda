"""Translate standard input with a trained run, a line for a line. A blank line ends a document."""

import argparse
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from xljax.serving.translator import Translator


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument("--beam", type=int, metavar="N", help="1 is greedy (default: the run's decode.beam)")
    parser.add_argument("--docids", metavar="FILE", help="an id for each line; a new id starts a new document")


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", help="a run folder")
    parser.add_argument("--from", dest="source", metavar="LANG", help="the language of the input")
    parser.add_argument("--to", metavar="LANG", help="the language to write, if the model has several")
    parser.add_argument("--bert", metavar="FOLDER", help="where a fused model's BERT is, if it has moved")


def load_translator(arguments: argparse.Namespace) -> "Translator":
    from xljax.runtime.process import tune_process

    tune_process()
    from xljax.serving.translator import Translator

    return Translator.load(arguments.folder, bert=arguments.bert)


def run(arguments: argparse.Namespace) -> None:
    translator = load_translator(arguments)
    from xljax.data.corpus import read_docids, require_aligned
    from xljax.data.text import arriving_lines
    from xljax.runtime.files import user_path

    translate = translator.stream(to=arguments.to, source=arguments.source, beam=arguments.beam)
    groups, docids = arriving_lines(sys.stdin.fileno(), "standard input"), None
    if arguments.docids:
        # All is read first, so that ids which are out of step give no wrong translation.
        docids = read_docids(user_path(arguments.docids)).tolist()
        groups = iter([lines := [line for group in groups for line in group]])
        require_aligned(arguments.docids, len(docids), "standard input", len(lines))
    for lines in groups:
        print(*(f"{line}\n" for line in translate(lines, docids)), sep="", end="", flush=True)
