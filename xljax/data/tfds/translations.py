"""The rows of a translation set as lines of text, in their first order where that can be known."""

import json
import re
import tempfile
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from xljax.data import languages
from xljax.data.text import MAX_LINE_BYTES
from xljax.data.tfds.prepared import TED, Prepared, Record, stored_places
from xljax.runtime.progress import log

Row = tuple[str, list[str]]  # a document id, and a line for each language, empty where the row lacks it

_MOSES = {
    "&amp;": "&", "&apos;": "'", "&quot;": '"', "&lt;": "<", "&gt;": ">", "&#91;": "[", "&#93;": "]", "&#124;": "|",
}  # fmt: skip
_ESCAPE = re.compile("|".join(_MOSES))


def one_line(raw: bytes) -> str:
    # A line that the corpus reader refuses would stop a run over a file that the user cannot mend.
    if len(raw) >= MAX_LINE_BYTES:
        return ""
    return raw.decode(errors="replace").replace("\n", " ").replace("\0", "").strip()


class Translations:
    """A set's `Translation` or `TranslationVariableLanguages` feature. Without one, `codes` is empty."""

    def __init__(self, prepared: Prepared) -> None:
        from tensorflow_datasets import features

        self._prepared, self._prefix, self._variable = prepared, "", False
        self.codes: dict[str, str] = {}  # our spelling of each language, to the set's
        candidates = {"": prepared.features}
        if isinstance(prepared.features, features.FeaturesDict):
            candidates |= {f"{name}/": feature for name, feature in prepared.features.items()}
        for prefix, feature in candidates.items():
            if isinstance(feature, features.Translation | features.TranslationVariableLanguages):
                self._prefix, self._variable = prefix, not isinstance(feature, features.Translation)
                # TED lists `calv`, which is no language's code.
                self.codes = {languages.normalise(c): c for c in feature.languages or () if languages.is_code(c)}
                break

    def _lines(self, record: Record, codes: Sequence[str]) -> list[str]:
        if self._variable:
            present = record[f"{self._prefix}language"].bytes_list.value[:]
            texts = record[f"{self._prefix}translation"].bytes_list.value
            lines = [one_line(texts[present.index(key)]) if key in present else "" for key in map(str.encode, codes)]
        else:
            lines = [one_line(record[self._prefix + code].bytes_list.value[0]) for code in codes]
        if self._prepared.name.startswith("ted_"):
            return [_ESCAPE.sub(lambda match: _MOSES[match[0]], line) for line in lines]
        return lines

    def rows(self, split: str, wanted: Sequence[str], scratch: Path) -> Iterator[Row]:
        codes = [self.codes[language] for language in wanted]
        # How a builder keys its rows is not saved with the data, so only the name can tell.
        if self._prepared.name == TED:
            return self._talks(split, codes, scratch)
        return ((str(place), self._lines(record, codes)) for place, record in enumerate(self._prepared.records(split)))

    def _talks(self, split: str, codes: Sequence[str], scratch: Path) -> Iterator[Row]:
        """Undoes the shuffle through a local file, since seeking in the shards is slow where they are remote."""
        numbers: dict[str, int] = {}
        talks, offsets = array("q"), array("q", [0])
        with tempfile.TemporaryFile(dir=scratch) as spool:
            for record in self._prepared.records(split):
                talk = one_line(record["talk_name"].bytes_list.value[0])
                talks.append(numbers.setdefault(talk, len(numbers)))
                offsets.append(offsets[-1] + spool.write(json.dumps([talk, self._lines(record, codes)]).encode()))
            places = stored_places(split, len(talks))
            # A wrong order scatters every talk, so a rare name that two talks share is no cause for doubt.
            ordered = np.count_nonzero(np.diff(np.asarray(talks)[places])) < len(numbers) + len(numbers) // 100
            if not ordered:
                log.warning("%s: the order of %s is lost, so each line is its own document", self._prepared.spec, split)
            for place in places:
                spool.seek(offsets[place])
                talk, lines = json.loads(spool.read(offsets[place + 1] - offsets[place]))
                yield talk if ordered else str(place), lines
