"""Where a run keeps its monolingual vectors, and starting from those of another."""

from pathlib import Path

from ml_collections import ConfigDict

from xljax.embeddings.trained import TrainedVectors
from xljax.errors import InputError
from xljax.runtime.remote import input_path
from xljax.runtime.run_folder import check_format


def vector_file(folder: Path, language: str) -> Path:
    return folder / "monolingual" / f"{language}.vec"


def parent_vectors(config: ConfigDict, folder: Path, languages: list[str]) -> dict[str, TrainedVectors]:
    """The vectors that each language starts from, if it is still to be trained and `train.init_from` has it."""
    waiting = [language for language in languages if not vector_file(folder, language).exists()]
    if not (config.train.init_from and waiting):
        return {}
    parent = input_path(config.train.init_from, deep=True)
    check_format(parent)
    files = {language: path for language in languages if (path := vector_file(parent, language)).exists()}
    if not files:
        raise InputError(f"{parent} has no word vectors for {' or '.join(languages)}; give a mapping run that has")
    parents = {language: TrainedVectors.load(files[language]) for language in waiting if language in files}
    for result in parents.values():
        config.embed.dim = config.embed.dim or result.vectors.dim
        theirs = {"dim": result.vectors.dim, "shortest": result.subwords.shortest, "longest": result.subwords.longest}
        for key, value in theirs.items():
            if value != config.embed[key]:
                raise InputError(
                    f"{parent} has another shape: embed.{key} is {value} there and {config.embed[key]} here; "
                    "use the same, or drop train.init_from"
                )
    return parents
