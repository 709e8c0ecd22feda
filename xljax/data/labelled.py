"""Texts to classify: `SPLIT.LANG.tsv` or `.csv` with a header, or `SPLIT.LANG` with `SPLIT.LANG.labels`."""

from pathlib import Path
from typing import NamedTuple

from xljax.data import languages
from xljax.data.cells import unquoted
from xljax.data.sheets import Row, read_rows, read_whole
from xljax.data.text import clean
from xljax.errors import InputError

_LABEL_COLUMNS = ("label", "category")
_TABLES = ("tsv", "csv", "xlsx", "xls")  # a workbook is refused, where passing it over would lose a split unnoticed


class Labelled(NamedTuple):
    texts: list[str]
    labels: list[str]


def read_labelled(folder: Path, split: str, language: str) -> Labelled | None:
    """None if the folder has no such split."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder; give one with files like train.en.tsv and test.fr.tsv")
    own: dict[str, Path] = {}
    kindred: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        part, code, kind, *_ = *path.name.lower().removesuffix(".gz").split(".", 2), "", ""
        if part == split and languages.base(code) == languages.base(language):
            kindred[kind] = path
            if languages.normalise(code) == languages.normalise(language):
                own[kind] = path
    # A variety's own text goes before another's, as where a folder has both zh-CN and zh-TW.
    files = own if {"", "labels"} <= own.keys() or own.keys() & set(_TABLES) else kindred
    if "tsv" not in files and "" in files and "labels" in files:
        found = _read_pair(files[""], files["labels"])
    elif table := next((files[kind] for kind in _TABLES if kind in files), None):
        found = _read_table(table)
    else:
        return None
    return found if found.texts else None


def _read_pair(text_path: Path, label_path: Path) -> Labelled:
    texts, labels = read_whole(text_path), [unquoted(clean(label)) for label in read_whole(label_path)]
    while labels and not labels[-1]:
        labels.pop()
    while len(texts) > len(labels) and not clean(texts[-1]):
        texts.pop()
    if len(texts) != len(labels):
        raise InputError(f"{text_path} has {len(texts)} lines but {label_path} has {len(labels)}; align them")
    for number, (text, label) in enumerate(zip(texts, labels, strict=True), 1):
        if clean(text) and not label:
            raise InputError(f"{label_path}, line {number}: no label; add one, or remove the line from both files")
    has_header = bool(labels) and labels[0].lower() in _LABEL_COLUMNS and clean(texts[0]).lower() == "text"
    kept = [at for at in range(has_header, len(labels)) if labels[at]]
    return Labelled([texts[at] for at in kept], [labels[at] for at in kept])


def _read_table(path: Path) -> Labelled:
    rows = read_rows(path, sentences=True)
    first = next(rows, Row(1, [], ""))
    header = [clean(name).lower() for name in first.cells]
    label = next((header.index(name) for name in _LABEL_COLUMNS if name in header), None)
    if label is None or "text" not in header:
        raise InputError(f"{path}, line {first.line}: name the columns, with tabs between: text, and label or category")
    found, text, last = Labelled([], []), header.index("text"), len(header) - 1
    for line, cells, separator in rows:
        # Only a text in the last column can hold a separator without quotation marks.
        if len(cells) > len(header) and text != last:
            raise InputError(f"{path}, line {line}: {len(cells)} columns, not {len(header)}; correct the row")
        cells = [*cells[:last], *[""] * (last - len(cells)), separator.join(cells[last:])]
        if not clean(cells[label]):
            raise InputError(f"{path}, line {line}: no label in column {label + 1}; correct or remove the row")
        found.texts.append(cells[text])
        found.labels.append(clean(cells[label]))
    return found
