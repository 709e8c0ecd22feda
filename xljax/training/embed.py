"""From raw text to a vector file, resuming if it was stopped."""

import dataclasses
import os
import shutil
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from xljax.data import languages
from xljax.data.text import opened
from xljax.data.word_corpus import WordCorpus
from xljax.embeddings.vectors import Vectors
from xljax.errors import DivergedError, InputError
from xljax.runtime.files import PathLike, read_json, user_path, write_json
from xljax.runtime.run_folder import claim
from xljax.training.word_vectors import SkipGramSettings, WordVectorTrainer


def embed(corpus: PathLike | Sequence[PathLike], out: PathLike, *, language: str = "", **settings: Any) -> Vectors:
    """Writes skip-gram vectors to `out` and their subword table beside it. `settings` are `SkipGramSettings`."""
    paths = [Path(path).expanduser() for path in ([corpus] if isinstance(corpus, str | os.PathLike) else corpus)]
    out, chosen = user_path(out), SkipGramSettings(**settings)
    if language and not languages.is_code(language):
        raise InputError(f"{language!r} is not a language code; give one like en, ja or pt-BR")
    language = language or _language_in_name(paths[0])
    job = {"texts": [_identity(path) for path in paths], "language": language, **dataclasses.asdict(chosen)}
    _require_free(out, paths)
    work = out.with_name(f".{out.name}.work")
    with claim(work):
        state = work / "state"
        if not (state / "job.json").exists() or read_json(state / "job.json") != job:
            shutil.rmtree(state, ignore_errors=True)
            write_json(state / "job.json", job)
        try:
            words = WordCorpus.cached(state / "words", paths, language)
            trained = WordVectorTrainer(words, chosen, ", ".join(map(str, paths))).train(state)
        except (InputError, DivergedError):
            shutil.rmtree(work, ignore_errors=True)
            raise
        trained.save(out)
        shutil.rmtree(work, ignore_errors=True)
    return trained.vectors


def _language_in_name(path: Path) -> str:
    suffix = Path(path.name.removesuffix(".gz")).suffix[1:]
    # Three letters are more often a kind of file, as in "text.tok".
    return suffix if languages.is_code(suffix) and len(languages.base(suffix)) == 2 else ""


def _identity(path: Path) -> str:
    """What changes if the text does. A pipe's text is never taken for the same."""
    if path.is_fifo() or path.is_char_device():
        return uuid.uuid4().hex
    with opened(path):
        return f"{path.resolve()} {path.stat().st_size} {path.stat().st_mtime_ns}"


def _require_free(out: Path, texts: Sequence[Path]) -> None:
    """With the output left off a command, its last corpus is in the output's place, and must not be lost."""
    if out.is_dir():
        raise InputError(f"{out} is a folder; name the vector file to write")
    if out.is_file() and out.stat().st_size:
        with opened(out) as file:
            header = file.readline(64).split()
        if any(map(out.samefile, texts)) or len(header) != 2 or not b"".join(header).isdigit():
            raise InputError(f"{out} exists and is not a vector file; name the output last, or remove it")
