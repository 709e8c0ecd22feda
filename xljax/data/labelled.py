"""Labelled texts for classification: `SPLIT.LANG.tsv` with a header, or `SPLIT.LANG` with `SPLIT.LANG.labels`."""

from pathlib import Path
from typing import NamedTuple

from xljax.data import languages
from xljax.data.text import clean, read_lines
from xljax.errors import InputError

_LABEL_COLUMNS = ("label", "category")


class Labelled(NamedTuple):
    texts: list[str]
    labels: list[str]


def read_labelled(folder: Path, split: str, language: str) -> Labelled | None:
    """None if the folder has no such split."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder; give one with files like train.en.tsv and test.fr.tsv")
    files = {}
    for path in sorted(folder.iterdir()):
        part, code, kind, *_ = *path.name.lower().removesuffix(".gz").split(".", 2), "", ""
        if part == split and languages.base(code) == languages.base(language):
            files[kind] = path
    if "tsv" in files:
        found = _read_table(files["tsv"])
    elif "" in files and "labels" in files:
        found = Labelled(list(read_lines(files[""])), [clean(label) for label in read_lines(files["labels"])])
        if len(found.texts) != len(found.labels):
            raise InputError(
                f"{files['']} has {len(found.texts)} lines but {files['labels']} has {len(found.labels)}; align them"
            )
    else:
        return None
    return found if found.texts else None


def _read_table(path: Path) -> Labelled:
    lines = enumerate(read_lines(path), 1)
    header = [clean(name).lower() for name in next(lines, (1, ""))[1].split("\t")]
    label = next((header.index(name) for name in _LABEL_COLUMNS if name in header), None)
    if label is None or "text" not in header:
        raise InputError(f"{path}, line 1: name the columns, with tabs between: text, and label or category")
    found = Labelled([], [])
    for number, line in lines:
        if line.strip():
            fields = line.split("\t", len(header) - 1)
            if len(fields) < len(header):
                raise InputError(f"{path}, line {number}: {len(fields)} columns, not {len(header)}; correct the row")
            found.texts.append(fields[header.index("text")])
            found.labels.append(clean(fields[label]))
    return found
