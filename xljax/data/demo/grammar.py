"""What the demo sentences mean, apart from any language.

Concepts have Zipfian frequencies, and each keeps company with a few others. All languages share those
habits, which is what lets their word vectors be aligned without a dictionary.
"""

import dataclasses
import random
from collections.abc import Iterator
from itertools import accumulate

COUNTS = {"noun": 150, "verb": 60, "adjective": 50, "adverb": 20, "adposition": 8, "determiner": 4}
GENDERS = 3
PRONOUN_REACH = 3
_PRONOUN_RATE = 0.15
_FEW_NOUNS = 9  # for pronoun episodes: few enough that each one's gender is soon learnt
_COMPANIONS = 6
_LOYALTY = 0.75  # how often a word takes one of its own companions

Concept = tuple[str, int]


@dataclasses.dataclass(frozen=True)
class Phrase:
    noun: Concept
    determiner: Concept
    adjective: Concept | None


@dataclasses.dataclass(frozen=True)
class Pronoun:
    """Stands for the subject of the sentence `distance` lines up."""

    gender: int
    distance: int


@dataclasses.dataclass(frozen=True)
class Sentence:
    subject: Phrase | Pronoun | None  # None in a command
    verb: Concept
    object: Phrase | None
    adverb: Concept | None
    place: tuple[Concept, Phrase] | None


def gender(noun: Concept) -> int:
    return noun[1] % GENDERS


class Grammar:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._random = random.Random(seed)
        self._zipf = {kind: list(accumulate(1 / (rank + 2) for rank in range(count))) for kind, count in COUNTS.items()}
        self._companions: dict[tuple[Concept, str], list[Concept]] = {}

    def document(self, *, pronouns: bool = False) -> list[Sentence]:
        episode = self._pronoun_episode if pronouns else self._episode
        return [sentence for _ in range(self._random.randint(4, 10)) for sentence in episode()]

    def _pronoun_episode(self) -> Iterator[Sentence]:
        """Always ends in a pronoun. Genders are equally likely, and only the antecedent hints at one."""

        def brief(subject: Phrase | Pronoun | None) -> Sentence:
            return Sentence(subject, self._any("verb"), phrase() if self._chance(0.7) else None, None, None)

        def phrase() -> Phrase:
            return self._phrase(("noun", self._random.randrange(_FEW_NOUNS)))

        subject, distance = phrase(), 1 if self._chance(0.5) else self._random.randint(2, PRONOUN_REACH)
        yield from map(brief, [subject, *[None] * (distance - 1), Pronoun(gender(subject.noun), distance)])

    def _episode(self) -> Iterator[Sentence]:
        """A statement; at times followed by commands, which have no subject, and then a pronoun."""
        verb = self._any("verb")
        subject = self._phrase(self._near(verb, "noun", "subject"))
        yield self._sentence(subject, verb)
        if self._chance(_PRONOUN_RATE):
            distance = 1 if self._chance(0.6) else self._random.randint(2, PRONOUN_REACH)
            for _ in range(distance - 1):
                yield self._sentence(None, self._any("verb"))
            yield self._sentence(Pronoun(gender(subject.noun), distance), self._near(subject.noun, "verb"))

    def _sentence(self, subject: Phrase | Pronoun | None, verb: Concept) -> Sentence:
        adposition = self._near(verb, "adposition")
        return Sentence(
            subject,
            verb,
            object=self._phrase(self._near(verb, "noun", "object")) if self._chance(0.8) else None,
            adverb=self._near(verb, "adverb") if self._chance(0.3) else None,
            place=(adposition, self._phrase(self._near(adposition, "noun"))) if self._chance(0.4) else None,
        )

    def _phrase(self, noun: Concept) -> Phrase:
        return Phrase(
            noun, self._near(noun, "determiner"), self._near(noun, "adjective") if self._chance(0.5) else None
        )

    def _near(self, head: Concept, kind: str, role: str = "") -> Concept:
        if (head, kind + role) not in self._companions:
            chooser = random.Random(f"{self._seed} {head} {kind} {role}")
            ranks = chooser.choices(range(COUNTS[kind]), k=min(_COMPANIONS, COUNTS[kind] // 4))
            self._companions[head, kind + role] = [(kind, rank) for rank in ranks]
        return self._random.choice(self._companions[head, kind + role]) if self._chance(_LOYALTY) else self._any(kind)

    def _any(self, kind: str) -> Concept:
        return kind, self._random.choices(range(COUNTS[kind]), cum_weights=self._zipf[kind])[0]

    def _chance(self, probability: float) -> bool:
        return self._random.random() < probability
