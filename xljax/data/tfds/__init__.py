"""Corpora from TensorFlow Datasets, exported once to plain files so that there is one data path."""

from collections.abc import Callable, Collection
from pathlib import Path

from xljax.data import languages
from xljax.data.exports import exported, write_split, writing
from xljax.data.tfds import wiki
from xljax.data.tfds.prepared import PREFIX, Prepared
from xljax.data.tfds.translations import Translations, one_line
from xljax.errors import InputError

__all__ = ["PREFIX", "corpus_folder", "mono_file"]

_EDITION = 1  # raise it when the same data would export differently
_SPLITS = {"train": "train", "validation": "dev", "test": "test"}


def corpus_folder(spec: str, directions: str = "") -> Path:
    """A corpus for `directions`, such as `ja-vi,vi-ja`. Only a set of two languages needs none named."""
    prepared = Prepared(spec)
    translations = Translations(prepared)
    known = list(translations.codes)
    if len(known) < 2:
        raise InputError(
            f"{spec} has no translations; name a set such as {PREFIX}ted_multi_translate, "
            "or give a set of plain text as data.mono"
        )
    if len(known) > 2 and not directions.replace(",", " ").strip():
        raise InputError(
            f"{spec} has {len(known)} languages; name directions as SOURCE-TARGET, from: {', '.join(known)}"
        )
    pairs = sorted({(min(pair), max(pair)) for pair in languages.parse_directions(directions, known, spec)})

    def export(folder: Path) -> None:
        for split in _SPLITS:
            if split in prepared.shards and not _write_split(translations, split, pairs, folder) and split == "train":
                raise InputError(f"{spec} has no training rows for {directions or 'its languages'}; choose others")

    return _exported(prepared, repr(pairs), export)


def mono_file(spec: str, language: str) -> Path:
    """One language's text from the train split, a sentence a line."""
    prepared = Prepared(spec)
    translations = Translations(prepared)
    if "train" not in prepared.shards or not (translations.codes or _has_text(prepared)):
        raise InputError(f"{spec} has no train split of text or translations; name a set such as {PREFIX}wiki40b/vi")
    # Other sets of plain text don't say what language they are in.
    known = list(translations.codes) or [
        languages.normalise(prepared.config if prepared.name == "wiki40b" else language)
    ]
    if not languages.is_code(language) or (code := languages.find(language, known)) is None:
        raise InputError(f"{spec} has no language {language!r}; name another set or config, or use: {', '.join(known)}")

    def export(folder: Path) -> None:
        if translations.codes:
            lines = (line for _, (line,) in translations.rows("train", [code], folder))
        else:
            articles = (record["text"].bytes_list.value[0] for record in prepared.records("train"))
            lines = (one_line(s.encode()) for text in articles for s in wiki.sentences(text.decode(errors="replace")))
        with writing(folder / f"mono.{code}") as file:
            file.writelines(f"{line}\n" for line in lines if line)
            if not file.tell():
                raise InputError(f"{spec} has no training text in {language}; choose another set")

    return _exported(prepared, code, export) / f"mono.{code}"


def _has_text(prepared: Prepared) -> bool:
    from tensorflow_datasets.core.features import FeaturesDict, Text

    features = prepared.features
    return isinstance(features, FeaturesDict) and "text" in features and isinstance(features["text"], Text)


def _write_split(translations: Translations, split: str, pairs: Collection[tuple[str, str]], folder: Path) -> bool:
    """Whether any row was kept."""
    wanted = sorted({language for pair in pairs for language in pair})
    columns = [(wanted.index(first), wanted.index(second)) for first, second in pairs]
    kept = (
        (document, lines)
        for document, lines in translations.rows(split, wanted, folder)
        if all(lines) or (split == "train" and any(lines[first] and lines[second] for first, second in columns))
    )
    return write_split(folder, _SPLITS[split], wanted, kept)


def _exported(prepared: Prepared, request: str, export: Callable[[Path], None]) -> Path:
    name = "-".join(filter(None, (prepared.name, prepared.config)))
    return exported("tfds", name, (_EDITION, request, prepared.fingerprint()), export)
