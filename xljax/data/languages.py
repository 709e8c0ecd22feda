"""Language codes and directions, however users spell them."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import permutations
from typing import NamedTuple

import regex

from xljax.errors import InputError

_CODE = re.compile(r"[a-z]{2,3}(_[a-z0-9]{2,4}){0,2}")
_TWO_LETTER = {"jp": "ja", "jpn": "ja", "zho": "zh", "cmn": "zh", "tha": "th", "khm": "km", "lao": "lo", "mya": "my"}

UNSPACED = frozenset({"ja", "zh", "yue", "th", "km", "lo", "my", "bo", "dz"})
UNSPACED_SCRIPT = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Khmer}\p{Lao}\p{Myanmar}\p{Tibetan}\u3001-\u303f\u30fb\u30fc\uff01-\uff9f]"
)


class Direction(NamedTuple):
    source: str
    target: str

    def __str__(self) -> str:
        return f"{self.source}-{self.target}"

    @property
    def reverse(self) -> "Direction":
        return Direction(self.target, self.source)


def is_mostly_unspaced(text: str) -> bool:
    return 2 * len(UNSPACED_SCRIPT.findall(text)) > len(text)


def normalise(code: str) -> str:
    """`zh-CN` as `zh_cn`."""
    return code.strip().lower().replace("-", "_")


def is_code(code: str) -> bool:
    return _CODE.fullmatch(normalise(code)) is not None


def base(code: str) -> str:
    """The language without its region or script: `ja` for `ja_JP`."""
    language = normalise(code).partition("_")[0]
    return _TWO_LETTER.get(language, language)


def shortest_names(codes: Collection[str]) -> list[str]:
    """A region stays in a name only where it tells two of these apart."""
    varieties = Counter(map(base, codes))
    return [base(code) if varieties[base(code)] == 1 else code for code in codes]


def find(code: str, known: Collection[str]) -> str | None:
    """The one of `known` that `code` means: itself, or else the only variety of its language."""
    if normalise(code) in known:
        return normalise(code)
    varieties = [language for language in known if is_code(code) and base(language) == base(code)]
    return varieties[0] if len(varieties) == 1 else None


def parse_direction(text: str, known: Collection[str], where: str) -> Direction:
    """Reads `ja-vi`. Codes may hold hyphens themselves, so the `known` languages decide where to cut."""
    parts = text.split("-")
    for cut in range(1, len(parts)):
        source, target = find("-".join(parts[:cut]), known), find("-".join(parts[cut:]), known)
        if source and target and source != target:
            return Direction(source, target)
    raise InputError(
        f"{where} has no direction {text!r}; write SOURCE-TARGET with two of its languages: {', '.join(sorted(known))}"
    )


def parse_directions(text: str, known: Collection[str], where: str) -> list[Direction]:
    """Reads `ja-vi,vi-ja`. No names means every direction."""
    parsed = [parse_direction(name, known, where) for name in text.replace(",", " ").split()]
    return list(dict.fromkeys(parsed)) or [Direction(*pair) for pair in permutations(known, 2)]
