"""Cuts a line that is too long for a model into parts that are not."""

from collections.abc import Callable, Iterator

import regex

# From the best place to cut to the worst: sentences, clauses, words, characters, code points.
_BOUNDARIES = [
    regex.compile(pattern)
    for pattern in (
        r"""(?<=[.!?…।؟]["'”’»)]{0,3}) (?!\p{Ll})|(?<=[。！？។။][」』）”]{0,3})(?![。！？」』）”])""",
        r"(?<=[,;:.!?]) |(?<=[、，；])",
        r" ",
        r"(?=\P{M})",
        r"",
    )
]


def split_line(line: str, fits: Callable[[str], bool]) -> Iterator[str]:
    """A line that fits stays whole. Any other is cut into sentences, and those are halved until they fit."""
    sentences = [line] if fits(line) else _BOUNDARIES[0].split(line)
    for sentence in sentences:
        yield from _halved(sentence.strip(), fits)


def _halved(text: str, fits: Callable[[str], bool]) -> Iterator[str]:
    if len(text) <= 1 or fits(text):
        if text:
            yield text
        return
    middle, margin = len(text) // 2, max(1, len(text) // 8)
    for boundary in _BOUNDARIES[1:]:
        if cuts := [
            match.start() for match in boundary.finditer(text) if margin <= match.start() <= len(text) - margin
        ]:
            cut = min(cuts, key=lambda place: abs(place - middle))
            yield from _halved(text[:cut].strip(), fits)
            yield from _halved(text[cut:].strip(), fits)
            return
