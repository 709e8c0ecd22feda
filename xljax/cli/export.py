"""Write one direction of a phrase-based run as Moses' phrase table, an ARPA model and moses.ini."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", help="a run of pbsmt or pseudo_corpus")
    parser.add_argument("out", metavar="OUT_DIR")
    parser.add_argument("--from", dest="source", metavar="LANG")
    parser.add_argument("--to", metavar="LANG")


def run(arguments: argparse.Namespace) -> None:
    from xljax.errors import InputError
    from xljax.phrase.moses import FILES, write_system
    from xljax.runtime.files import user_path
    from xljax.runtime.remote import input_path
    from xljax.runtime.run_folder import check_format
    from xljax.serving.engine import choose_languages
    from xljax.serving.phrases import PhraseEngine

    folder, out = input_path(arguments.folder, deep=True), user_path(arguments.out)
    check_format(folder)
    if taken := [path for path in (out / name for name in FILES) if path.exists()]:
        raise InputError(f"{taken[0]} would be replaced; remove it, or give another output folder")
    engine = PhraseEngine.load(folder)
    source, target = choose_languages(engine, arguments.source, arguments.to)
    write_system(out, engine.system(target, source))
    print(*(out / name for name in FILES), sep="\n")
