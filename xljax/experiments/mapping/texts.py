"""Which monolingual text each of a run's languages has."""

import dataclasses
from collections import Counter
from pathlib import Path

from ml_collections import ConfigDict

from xljax.data import languages
from xljax.data.corpus import corpus_files
from xljax.data.demo import demo_corpus
from xljax.data.languages import Direction
from xljax.data.locations import corpus_folder, mono_file
from xljax.errors import InputError
from xljax.experiments.values import entries, extra_corpora

_SPLITS = {"mono": ("mono",), "parallel": ("train",), "both": ("mono", "train")}
_DEMO_DIRECTION = "en-fr"


@dataclasses.dataclass(frozen=True)
class Texts:
    files: dict[str, list[Path]]  # by language; the last is the pivot
    directions: list[Direction]
    folder: Path | None
    synthetic: bool


def gather(config: ConfigDict) -> Texts:
    data = config.data
    synthetic = not (data.dir or data.mono)
    folder = demo_corpus() if synthetic else corpus_folder(data.dir, data.directions) if data.dir else None
    found = _in_folder(folder, data.use) if folder else {}
    for path, code in more_text(config):
        found.setdefault(languages.find(code, found) or languages.normalise(code), []).append(path)
    if len(found) < 2:
        raise _too_few(folder, data.use)
    files = dict(zip(languages.shortest_names(found), found.values(), strict=True))
    given = data.directions or (_DEMO_DIRECTION if synthetic else "")
    directions = languages.parse_directions(given, files, str(folder or "data.mono"))
    # The pivot is the language in most directions; of equals, the first target.
    uses = Counter(language for direction in directions for language in reversed(direction))
    pivot = max(uses, key=lambda language: (uses[language], len(uses) > 2 and language == "en"))
    order = [language for language in dict.fromkeys(sum(directions, ())) if language != pivot]
    files = {language: files[language] for language in (*order, pivot)}
    for extra, direction in extra_corpora(config):
        _add_extra(files, corpus_folder(extra, direction), direction, data.use)
    return Texts(files, directions, folder, synthetic)


def more_text(config: ConfigDict) -> list[tuple[Path, str]]:
    """The file and the language of each entry in `data.mono`."""
    listed = entries(config, "data.mono")
    for path, code in listed:
        if not languages.is_code(code):
            raise InputError(f"data.mono gives {path} the language {code!r}; write a code like en, ja or pt-BR")
    return [(mono_file(path, code), code) for path, code in listed]


def _in_folder(folder: Path, use: str) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for (_, code), path in corpus_files(folder, _SPLITS[use]).items():
        if code != "docids":
            found.setdefault(code, []).append(path)
    return found


def _add_extra(files: dict[str, list[Path]], folder: Path, direction: str, use: str) -> None:
    found = _in_folder(folder, use)
    if len(found) < 2:
        raise _too_few(folder, use)
    ours = {code: languages.find(code, files) for code in languages.parse_direction(direction, found, str(folder))}
    if not any(ours.values()):
        raise InputError(f"data.extra has {folder}:{direction}, but the run's languages are {', '.join(files)}")
    for code, language in ours.items():
        if language:
            files[language] += found[code]


def _too_few(folder: Path | None, use: str) -> InputError:
    if folder is None:
        return InputError("data.mono has one language; give two, as in FILE:en,FILE:fr")
    names = " or ".join(f"{split}.LANG" for split in _SPLITS[use])
    remedy = "data.use=both reads mono.LANG and train.LANG" if use != "both" else "add them, or give data.mono"
    return InputError(f"{folder}: needs {names} files for two languages; {remedy}")
