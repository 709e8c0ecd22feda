"""Look up words' nearest translations in mapped vectors."""

import argparse
import json
import sys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", help="of an `xljax map` or a mapping run")
    parser.add_argument("words", nargs="*", metavar="WORD", help="default: a word on each line of standard input")
    parser.add_argument("--from", dest="source", metavar="LANG", help="default: the first language")
    parser.add_argument("--to", metavar="LANG", help="default: the last")
    parser.add_argument("--top", type=int, default=5, metavar="N", help="translations for each word (default: 5)")
    parser.add_argument("--json", action="store_true", help="print an object on a line for each word")


def run(arguments: argparse.Namespace) -> None:
    from xljax.runtime.process import tune_process

    tune_process()
    from xljax.embeddings.shared_space import SharedSpace, require_top
    from xljax.embeddings.vectors import SEARCHED_WORDS
    from xljax.embeddings.word_list import arriving_words
    from xljax.runtime.progress import log

    require_top(arguments.top)
    space = SharedSpace.load(arguments.folder, SEARCHED_WORDS)
    options = {"source": arguments.source, "to": arguments.to, "top": arguments.top}
    space.lookup([], **options)  # refuses a wrong option before any input arrives
    if not space.is_aligned():
        log.warning("Not all of these languages aligned, so the translations may be meaningless")

    def is_known(word: str) -> bool:
        return any(word in vectors for vectors in space.vectors.values())

    given = [word for argument in arguments.words if (word := argument.strip(" \t"))]
    for words in [given] if arguments.words else arriving_words(sys.stdin.fileno(), "standard input", is_known):
        for word, found in zip(words, space.lookup(words, **options), strict=True):
            if arguments.json:
                print(json.dumps({"word": word, "translations": [t._asdict() for t in found]}, ensure_ascii=False))
            elif found:
                print(*(f"{word}\t{translation}\t{score:.4f}" for translation, score in found), sep="\n")
            else:
                log.warning("%r has no vector", word)
        sys.stdout.flush()
