"""Makes an extra corpus spaced as the main one is, so that a model doesn't learn two habits.

Nothing here knows a language. Each corpus shows how often it puts a space between two kinds of
character; where the two clearly disagree, the main corpus wins. That undoes (or imitates) both
tokenised punctuation and word segmentation.
"""

import dataclasses
import functools
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from xljax.data.languages import UNSPACED_SCRIPT

_SAMPLE_LINES = 10_000
_LEAST_EVIDENCE = 3
_LETTER, _DIGIT, _UNSPACED, _ANY = "letter", "digit", "unspaced", "any"
_WORDS = {_LETTER, _DIGIT, _UNSPACED}

Gap = tuple[str, str]


@functools.cache
def _kind(character: str) -> str:
    if UNSPACED_SCRIPT.match(character):
        return _UNSPACED
    return _DIGIT if character.isdigit() else _LETTER if character.isalpha() else character


def _gaps(line: str) -> Iterator[tuple[Gap, bool, str]]:
    """For each character but a space: the gap before it, whether a space fills that, and the character."""
    before, spaced, quoting = "", False, False
    for character in line:
        if character == " ":
            spaced = True
            continue
        kind = _kind(character)
        if character == '"':
            quoting = not quoting
            kind = "“" if quoting else "”"
        yield (before, kind), spaced, character
        before, spaced = kind, False


def _space_rates(lines: Iterable[str]) -> dict[Gap, float]:
    """How often each gap holds a space; also the gaps on either side of a mark, whatever is beyond them."""
    counts = Counter((gap, spaced) for line in islice(lines, _SAMPLE_LINES) for gap, spaced, _ in _gaps(line))
    for ((left, right), spaced), count in list(counts.items()):
        counts[(left, _ANY), spaced] += count * (left not in _WORDS)
        counts[(_ANY, right), spaced] += count * (right not in _WORDS)
    totals = {gap: counts[gap, True] + counts[gap, False] for gap, _ in counts}
    return {gap: counts[gap, True] / total for gap, total in totals.items() if total >= _LEAST_EVIDENCE}


@dataclasses.dataclass(frozen=True)
class Respacer:
    spaced: dict[Gap, bool]

    @classmethod
    def learn(cls, main: Iterable[str], extra: Iterable[str]) -> "Respacer":
        main_rates, rules = _space_rates(main), {}
        for gap, rate in _space_rates(extra).items():
            # For a gap that the main corpus hardly has, a mark that clings to its neighbour decides.
            clinging = min(main_rates.get((gap[0], _ANY), 1), main_rates.get((_ANY, gap[1]), 1))
            wanted = main_rates.get(gap, clinging if clinging < 0.1 else 0.5)
            segmented = _UNSPACED in gap and wanted < 0.1 and rate > 0.25
            if segmented or (wanted < 0.4 and rate > 0.8):
                rules[gap] = False
            elif wanted > 0.95 and rate < 0.5 and not _WORDS.issuperset(gap):
                rules[gap] = True
        return cls(rules)

    def __call__(self, line: str) -> str:
        if not self.spaced:
            return line
        return "".join(" " * self.spaced.get(gap, spaced) + character for gap, spaced, character in _gaps(line))
