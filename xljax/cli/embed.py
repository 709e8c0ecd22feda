"""Learn word vectors from raw text: skip-gram with subwords."""

import argparse

_SETTINGS = {
    "dim": "dimensions (default: 300)",
    "epochs": "passes over the text (default: 5)",
    "window": "the most words on each side of a word (default: 5)",
    "negatives": "for each pair of neighbours (default: 5)",
    "min_count": "rarer words are left out (default: 5)",
    "shortest": "character n-gram (default: 3)",
    "longest": "character n-gram; 0 is no subwords (default: 6)",
    "seed": "the same seed gives the same vectors (default: 0)",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", nargs="+", metavar="CORPUS", help="UTF-8 text, plain or .gz")
    parser.add_argument("out", metavar="OUT.vec", help="the subword table goes beside it")
    parser.add_argument("--lang", default="", help="chooses how words are cut (default: as in a name like mono.ja)")
    for name, meaning in _SETTINGS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, metavar="N", help=meaning)
    parser.epilog = "If it is stopped, the same command resumes."


def run(arguments: argparse.Namespace) -> None:
    from xljax.runtime.process import tune_process

    tune_process()
    from xljax.training.embed import embed

    given = {name: value for name in _SETTINGS if (value := getattr(arguments, name)) is not None}
    vectors = embed(arguments.corpus, arguments.out, language=arguments.lang, **given)
    print(f"{arguments.out}: {len(vectors):,} words, {vectors.dim} dimensions")
