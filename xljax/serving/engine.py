"""What a translator needs of a kind of model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from xljax.data import languages
from xljax.data.documents import Window
from xljax.data.languages import Direction
from xljax.errors import InputError


class Scored(NamedTuple):
    text: str
    score: float  # what the search ranks by; higher is better


# Windows of clean sentences that fit -> translations of each one's last sentence, best first and at least one.
Search = Callable[[Sequence[Window]], list[list[Scored]]]


class Engine(Protocol):
    directions: list[Direction]  # those that were asked for
    extra_directions: list[Direction]
    max_beam: int
    context_sentences: int

    def fits(self, text: str) -> bool: ...

    def towards(self, target: str, source: str | None, beam: int | None, count: int) -> Search:
        """A search for the `count` best. It may give more or fewer, and several may read the same."""


def choose_languages(engine: Engine, source: str | None, to: str | None) -> tuple[str | None, str]:
    """As the engine names them. The target can be left out where there is only one choice."""
    known = engine.directions + engine.extra_directions
    sources, targets = (sorted(set(names)) for names in zip(*known, strict=True))
    source = source and known_language(source, sources, "from")
    if to is not None:
        return source, known_language(to, targets, "into")
    for directions in (engine.directions, known):
        choices = {direction.target for direction in directions if source in (None, direction.source)}
        if len(choices) == 1:
            return source, choices.pop()
        if choices:
            break
    raise InputError(f"this model translates into {', '.join(targets)}; choose one with --to")


def known_language(code: str, known: Sequence[str], preposition: str) -> str:
    if (language := languages.find(code, known)) is None:
        raise InputError(f"this model does not translate {preposition} {code!r}; it has {', '.join(known)}")
    return language
