"""JSON Lines and Parquet, with a record for each row: Hugging Face's `{"translation": {"en": …}}`, or flat."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson

from xljax.data.exports import Row
from xljax.data.formats.columns import document_column, language_columns
from xljax.data.text import read_lines
from xljax.errors import InputError

_FORM = 'write each as {"translation": {"en": "…", "vi": "…"}}, on a line of its own'


def read(files: Sequence[Path], directions: str) -> tuple[list[str], Iterator[Row]]:
    # A first pass, since a language may be missing from any row.
    keys = list({key: None for _, _, texts in _records(files) for key in texts})
    if not (columns := {code: keys[at] for code, at in language_columns(keys, directions).items()}):
        raise InputError(f"{files[0]} has no two languages among its keys ({', '.join(keys[:8])}); {_FORM}")

    def rows() -> Iterator[Row]:
        for place, record, texts in _records(files):
            lines = ["" if texts.get(key) is None else texts[key] for key in columns.values()]
            if not all(isinstance(line, str) for line in lines):
                raise InputError(f"{place}: a translation is not text; {_FORM}")
            at = document_column(list(record))
            yield "" if at is None else list(record.values())[at], lines

    return list(columns), rows()


def _records(files: Sequence[Path]) -> Iterator[tuple[str, dict[str, Any], dict[str, Any]]]:
    """Where each is, the record, and its texts by key."""
    for path in files:
        for place, record in _parquet(path) if path.suffix.lower() == ".parquet" else _json_lines(path):
            texts = record.get("translation", record.get("translations", record)) if isinstance(record, dict) else None
            if not isinstance(texts, dict):
                raise InputError(f"{place}: not a record of translations; {_FORM}")
            if isinstance(codes := texts.get("language"), list) and isinstance(texts.get("translation"), list):
                texts = dict(zip(map(str, codes), texts["translation"], strict=False))
            yield place, record, texts


def _json_lines(path: Path) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(read_lines(path), 1):
        try:
            if line.strip():
                yield f"{path}, line {number}", orjson.loads(line)
        except orjson.JSONDecodeError as error:
            raise InputError(f"{path}, line {number}: not a whole JSON record ({error.msg}); {_FORM}") from None


def _parquet(path: Path) -> Iterator[tuple[str, Any]]:
    import pyarrow.parquet

    try:
        batches = pyarrow.parquet.ParquetFile(path).iter_batches(4096)
        for number, record in enumerate((record for batch in batches for record in batch.to_pylist()), 1):
            yield f"{path}, row {number}", record
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path}: not a whole Parquet file ({error}); fetch it again") from None
