"""Translating with a phrase-based run, whose `phrases/` has a folder for each language and for each direction."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import safetensors

from xljax.data.documents import Window
from xljax.data.languages import Direction
from xljax.errors import InputError
from xljax.phrase.decoder import MAX_BEAM
from xljax.phrase.language import Language
from xljax.phrase.system import System
from xljax.phrase.vocabulary import Vocabulary
from xljax.runtime.files import read_json, write_json
from xljax.runtime.run_folder import PHRASES
from xljax.serving.engine import Scored, Search

_CARD = "model.json"
_MOST_CHARACTERS = 2000  # the search keeps a stack for each word


class PhraseEngine:
    max_beam = MAX_BEAM
    context_sentences = 0

    def __init__(
        self, directions: list[Direction], extra_directions: list[Direction], system: Callable[[Direction], System]
    ) -> None:
        self.directions, self.extra_directions, self._system = directions, extra_directions, system

    def mark_finished(self, run: Path) -> None:
        """Once every direction's system is saved in the run."""
        write_json(run / PHRASES / _CARD, {"directions": self.directions, "extra_directions": self.extra_directions})

    @classmethod
    def load(cls, run: Path) -> "PhraseEngine":
        """A direction is read at its first use."""
        if not (run / PHRASES / _CARD).exists():
            raise InputError(
                f"{run} has no finished phrase-based model; if it is a run of one, train it again to finish it"
            )
        card = read_json(run / PHRASES / _CARD)
        asked, extra = ([Direction(*pair) for pair in card[key]] for key in ("directions", "extra_directions"))
        return cls(asked, extra, functools.cache(functools.partial(_load_system, run / PHRASES)))

    def fits(self, text: str) -> bool:
        return len(text) <= _MOST_CHARACTERS

    def towards(self, target: str, source: str | None, beam: int | None, count: int) -> Search:
        system = self.system(target, source)
        system = system.having(beam=beam or min(count * system.decoder.beam, MAX_BEAM))

        def search(windows: Sequence[Window]) -> list[list[Scored]]:
            return [[*map(Scored._make, found)] for found in system.n_best([text for (text,) in windows], count)]

        return search

    def system(self, target: str, source: str | None) -> System:
        known = self.directions + self.extra_directions
        choices = [
            direction for direction in known if direction.target == target and source in (None, direction.source)
        ]
        if len(choices) != 1:
            raise InputError(f"this model translates {', '.join(map(str, known))}; choose one with --from and --to")
        return self._system(choices[0])


def _load_system(folder: Path, direction: Direction) -> System:
    try:
        source, target = Vocabulary.load(folder / direction.source), Language.load(folder / direction.target)
        return System.load(folder / str(direction), source, target)
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        raise InputError(f"{folder} has a missing or damaged file ({error}); copy the whole run again") from None
