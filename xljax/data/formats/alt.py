"""The Asian Language Treebank's own archive (Riza et al. 2016). Its articles become documents."""

import re
from collections.abc import Iterator
from pathlib import Path

from xljax.data import languages
from xljax.data.corpus import SPLITS
from xljax.data.exports import Row, write_split
from xljax.data.text import read_lines
from xljax.errors import InputError
from xljax.runtime.progress import log

_RENAMED = {"bg": "bn", "khm": "km"}  # its bg is Bengali
_SENTENCE, _ARTICLE = re.compile(r"SNT\.(\d+)\.(\S+)\s?(.*)", re.DOTALL), re.compile(r"URL\.(\d+)\b.*", re.DOTALL)


def text_files(folder: Path) -> dict[str, Path]:
    """By language, its `data_LANG.txt` files in `folder` or just below; nothing if this is another corpus."""
    paths = sorted(folder.glob("data_*.txt")) or sorted(folder.glob("*/data_*.txt"))
    codes = {path.stem.removeprefix("data_"): path for path in paths}
    found = {_RENAMED.get(code, code): path for code, path in codes.items() if code.isalpha()}
    return found if any(_SENTENCE.match(next(read_lines(path), "")) for path in found.values()) else {}


class Archive:
    def __init__(self, texts: dict[str, Path], beside: Path, directions: str) -> None:
        """The lists of articles are published apart from the texts, so they may be above them, or in `beside`."""
        folder = next(iter(texts.values())).parent
        self._directions = languages.parse_directions(directions, texts, str(folder))
        self._texts = {code: path for code, path in texts.items() if any(code in d for d in self._directions)}
        self._lists = {}
        for split in SPLITS:
            places = (place / f"URL-{split}.txt" for place in (folder, folder.parent, beside))
            if (path := next(filter(Path.is_file, places), None)) is None:
                raise InputError(
                    f"{beside} has no URL-{split}.txt; ALT is split by URL-train.txt, URL-dev.txt and URL-test.txt, "
                    "so fetch those from the project's page and put them there"
                )
            self._lists[split] = path
        self.files = [*self._texts.values(), *self._lists.values()]

    def export(self, folder: Path) -> None:
        sides, splits = [*map(_sentences, self._texts.values())], dict[str, str]()
        for split, path in self._lists.items():
            for number, (article,) in _matches(path, _ARTICLE, "URL.1234"):
                if splits.setdefault(article, split) != split:
                    raise InputError(f"{path}, line {number}: this article is also in {splits[article]}; remove one")
        ranks = {article: rank for rank, article in enumerate(splits)}
        listed = {key for side in sides for key in side if key[0] in splits}
        order = sorted(listed, key=lambda key: (ranks[key[0]], [*map(int, re.findall(r"\d+", key[1]))], key[1]))
        for split in SPLITS:
            rows: list[Row] = [(k[0], [side.get(k, "") for side in sides]) for k in order if splits[k[0]] == split]
            # In train a gap stays, since context must not reach across it.
            kept = rows if split == "train" else [row for row in rows if all(row[1])]
            if len(kept) < len(rows):
                log.warning("ALT's %s has %d sentences that are not in every language", split, len(rows) - len(kept))
            if not write_split(folder, split, list(self._texts), kept):
                raise InputError(f"{self._lists[split]} lists no article that has text; fetch ALT's files again")


def _sentences(path: Path) -> dict[tuple[str, str], str]:
    found: dict[tuple[str, str], str] = {}
    for number, (article, sentence, text) in _matches(path, _SENTENCE, "SNT.1234.1"):
        if found.setdefault((article, sentence), text) != text:
            log.warning("%s, line %d: this id came before, and its first text is kept", path, number)
    return found


def _matches(path: Path, pattern: re.Pattern[str], example: str) -> Iterator[tuple[int, tuple[str, ...]]]:
    for number, line in enumerate(map(str.strip, read_lines(path)), 1):
        if found := pattern.fullmatch(line):
            yield number, found.groups()
        elif line:
            raise InputError(f"{path}, line {number}: it does not start with an id like {example}; mend or remove it")
