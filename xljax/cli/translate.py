"""Translate standard input with a trained run, a line for a line. A blank line ends a document."""

import argparse
import contextlib
import itertools
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from xljax.errors import InputError

if TYPE_CHECKING:
    from xljax.serving.translator import Translator

_PROMPT = "> "


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument("--beam", type=int, metavar="N", help="1 is greedy (default: the run's decode.beam)")
    parser.add_argument("--docids", metavar="FILE", help="an id for each line; a new id starts a new document")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--n-best", type=int, metavar="N", help="print line number, score and text for the N best")
    mode.add_argument("--score", metavar="FILE", help="print the log-probability of each of these translations instead")
    parser.add_argument("--interactive", action="store_true", help="prompt for each line (the default at a terminal)")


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
    if arguments.interactive and (arguments.docids or arguments.score):
        raise InputError("--docids and --score need all the input at once; leave out --interactive")
    translator = load_translator(arguments)
    from xljax.data.corpus import read_docids, require_aligned
    from xljax.data.documents import History
    from xljax.data.text import arriving_lines, read_lines
    from xljax.runtime.files import user_path

    options = {"to": arguments.to, "source": arguments.source, "beam": arguments.beam}
    count = 1 if arguments.n_best is None else arguments.n_best
    translator.n_best([], count, **options)  # refuses a wrong option before any text arrives
    groups = arriving_lines(sys.stdin.fileno(), "standard input")
    docids = read_docids(user_path(arguments.docids)).tolist() if arguments.docids else None
    given = list(read_lines(user_path(arguments.score))) if arguments.score else None
    if arguments.docids or arguments.score:
        # All is read first, so that a file which is out of step gives no wrong answer.
        groups = iter([lines := [line for group in groups for line in group]])
        for name, beside in ((arguments.docids, docids), (arguments.score, given)):
            if beside is not None:
                require_aligned(name, len(beside), "standard input", len(lines))
    elif arguments.interactive or (sys.stdin.isatty() and sys.stdout.isatty()):
        translator.n_best(["."], count, **options)  # so that the first answer does not wait for the compiler
        # With --to, the pair may be one that the model was not trained on.
        source = None if arguments.to else arguments.source
        groups = _typed_lines(translator.directions(source, arguments.to)[0].target)

    history, done = History(translator.context_sentences), 0
    for lines in groups:
        contexts = [history.before(line, docids and docids[at]) for at, line in enumerate(lines)]
        if given is not None:
            sides = enumerate(zip(contexts, lines, strict=True))
            pairs = [([*context, line], given[at - len(context) : at + 1]) for at, (context, line) in sides]
            rows = [f"{score:.4f}" for score in translator.score(pairs, to=arguments.to, source=arguments.source)]
        else:
            found = enumerate(translator.n_best(lines, count, contexts=contexts, **options), done + 1)
            rows = [
                f"{n}\t{score:.4f}\t{text}" if arguments.n_best else text for n, best in found for text, score in best
            ]
        print(*(f"{row}\n" for row in rows), sep="", end="", flush=True)
        done += len(lines)


def _typed_lines(target: str) -> Iterator[list[str]]:
    from xljax.data.text import decode_line

    if at_terminal := sys.stdin.isatty() and sys.stdout.isatty():
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401 (importing it gives `input` editing and history)
    stdin: Any = sys.stdin
    stdin.reconfigure(encoding="utf-8", errors="surrogateescape", newline="\n")
    print(f"Type a line to have it in {target}. Ctrl-D ends.", file=sys.stderr)
    with contextlib.suppress(EOFError):
        for number in itertools.count(1):
            # `input` writes its prompt to stdout, which may be the user's file of translations.
            print(end="" if at_terminal else _PROMPT, file=sys.stderr, flush=True)
            typed = input(_PROMPT if at_terminal else "")
            yield [decode_line(typed.encode(errors="surrogateescape"), "standard input", number)]
    print(file=sys.stderr)
