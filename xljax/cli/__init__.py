"""The command line. Each command imports its machinery only when it runs, so that `--help` is instant."""

import argparse
import importlib
import logging
import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from xljax import __version__, errors

_COMMANDS = "check train grid plan translate score evaluate report attention latent embed map bli lookup export"
_TAKE_KEYS = ("check", "train", "grid", "plan")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise errors.InputError(f"{message}; see `{self.prog} --help`")


class _ToStderr(logging.Handler):
    """Looks up `sys.stderr` for each line, since a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


_HANDLER = _ToStderr()


def parse(words: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="xljax", description="Translation where parallel text is scarce.")
    parser.add_argument("--version", action="version", version=f"xljax {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in _COMMANDS.split():
        module = importlib.import_module(f"xljax.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(run=module.run, takes_keys=name in _TAKE_KEYS)
    # argparse would take one that holds a space for a value of the option before it.
    settings = [word for word in words if word.startswith("--config.") and "=" in word]
    arguments, unknown = parser.parse_known_args([word for word in words if word not in settings])
    unknown += settings
    if unknown and not arguments.takes_keys:
        parser.error(f"unrecognised arguments: {' '.join(unknown)}")
    arguments.overrides = unknown
    return arguments


def main(argv: Sequence[str] | None = None) -> int:
    log = logging.getLogger("xljax")
    log.addHandler(_HANDLER)
    log.setLevel(logging.INFO)
    log.propagate = False
    stdout: Any = sys.stdout
    stdout.reconfigure(encoding="utf-8", newline="\n")
    try:
        arguments = parse(sys.argv[1:] if argv is None else argv)
        arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has what it wanted. This stops Python's own complaint at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except errors.EXPECTED as error:
        errors.report(error)
        return errors.exit_status(error)
    return 0
