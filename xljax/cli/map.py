"""Map word vectors of two or more languages into one space, and induce dictionaries."""

import argparse
from pathlib import Path

from xljax.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", metavar="SRC.vec", help="word2vec text or binary, or GloVe text")
    parser.add_argument("target", metavar="TGT.vec", help="the pivot, if there are several sources")
    parser.add_argument("out", metavar="OUT_DIR")
    parser.add_argument(
        "--init",
        choices=("auto", "unsupervised", "identical"),
        default="auto",
        help="the first dictionary: from the spaces' structure alone, from words spelt alike, or (default) either",
    )
    parser.add_argument("--dictionary", action="append", default=[], metavar="FILE", help="seed pairs for each SRC")
    parser.add_argument(
        "--eval-dictionary", action="append", default=[], metavar="FILE", help="pairs to score each SRC by as it learns"
    )
    parser.add_argument("--algorithm", choices=("fast", "paper"), default="fast", help="paper is VecMap's")
    parser.add_argument("--words", type=int, metavar="N", help="read only each file's first N")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.epilog = "Two languages are named source and target; more are named after their files."


def run(arguments: argparse.Namespace) -> None:
    from xljax.runtime.process import tune_process

    tune_process()
    from xljax.cli.results import alignment_line, bli_line
    from xljax.embeddings import Dictionary, MappingSettings, map_vectors, read_vectors
    from xljax.embeddings.shared_space import require_writable
    from xljax.embeddings.subword_table import SubwordTable
    from xljax.evaluation.bli import BliWatcher, bli
    from xljax.runtime.mesh import spread

    settings = MappingSettings(init=arguments.init, algorithm=arguments.algorithm, seed=arguments.seed)
    files = _named([Path(path).expanduser() for path in (*arguments.sources, arguments.target)])
    *sources, pivot = files
    require_writable(arguments.out, files, [*files.values(), *arguments.dictionary, *arguments.eval_dictionary])
    for option in ("dictionary", "eval_dictionary"):
        if len(getattr(arguments, option)) not in (0, len(sources)):
            raise InputError(f"give --{option.replace('_', '-')} once for each of the {len(sources)} sources, in order")
    seeds, tests = (
        dict(zip(sources, map(Dictionary.read, paths), strict=False))
        for paths in (arguments.dictionary, arguments.eval_dictionary)
    )
    vectors = {name: read_vectors(path, arguments.words) for name, path in files.items()}
    subwords = {name: table for name, path in files.items() if (table := SubwordTable.beside(path, vectors[name]))}
    watcher = BliWatcher(vectors, tests)
    with spread():
        space = map_vectors(vectors, settings, dictionaries=seeds, subwords=subwords, watch=watcher, in_place=True)
        space.save(arguments.out)
    for name in sources:
        print(alignment_line(f"{name}-{pivot}", space.alignments[name]))
        if name in tests:
            print(f"{name}-{pivot}", bli_line(bli(space.vectors[name], space.vectors[pivot], tests[name])))


def _named(paths: list[Path]) -> dict[str, Path]:
    if len(paths) == 2:
        return dict(zip(("source", "target"), paths, strict=True))
    files = {Path(path.name.removesuffix(".gz")).stem: path for path in paths}
    if len(files) < len(paths):
        raise InputError("languages are named after their files, and two have one name; rename them, as in fr.vec")
    return files
