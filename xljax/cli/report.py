"""Write one self-contained HTML page on some runs, or on a grid's, testing the others against the first."""

import argparse
import sys

_AT_A_TERMINAL = "report.html"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", metavar="RUN", help="a run folder, or a grid's")
    parser.add_argument(
        "-o", "--out", metavar="FILE", help=f"default: standard output or, at a terminal, {_AT_A_TERMINAL}"
    )


def run(arguments: argparse.Namespace) -> None:
    from xljax.experiments.report import report
    from xljax.runtime.files import user_path, write_bytes

    page = report(arguments.folders)
    if out := arguments.out or (sys.stdout.isatty() and _AT_A_TERMINAL):
        write_bytes(user_path(out), page)
        print(out)
    else:
        sys.stdout.buffer.write(page)
