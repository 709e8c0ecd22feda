"""Draw where a model looks as it translates the last line of standard input, after the lines before it."""

import argparse
import sys

from xljax.cli.translate import add_run_arguments, load_translator
from xljax.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument("picture", metavar="OUT.svg", help="the file to write")


def run(arguments: argparse.Namespace) -> None:
    if not arguments.picture.lower().endswith(".svg"):
        raise InputError(f"the picture is SVG, so {arguments.picture} must end in .svg")
    translator = load_translator(arguments)
    from xljax.data.text import arriving_lines
    from xljax.runtime.files import user_path, write_bytes

    lines = [line for group in arriving_lines(sys.stdin.fileno(), "standard input") for line in group]
    write_bytes(user_path(arguments.picture), translator.attention(lines, to=arguments.to, source=arguments.source))
