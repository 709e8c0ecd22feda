"""How each demo language spells and orders the grammar's concepts."""

import dataclasses
import random

from xljax.data.demo.grammar import COUNTS, GENDERS, Concept, Phrase, Pronoun, Sentence


@dataclasses.dataclass(frozen=True)
class Style:
    onsets: str
    rimes: str
    clause: str  # the order of Subject, Verb, Object, Adverb and Place
    phrase: str  # the order of Determiner, Adjective and Noun
    gendered: bool = True  # if not, one pronoun serves all, and only an earlier sentence tells its gender
    head_final: bool = False  # postpositions and case particles, and no spaces


_KANA = "か き く け こ さ し す せ そ た ち つ て と な に ぬ ね の ま み む め も ら り る れ ろ"
STYLES = {
    "en": Style("b br cl d f gr h m p sh st th tr w", "ack ell ing ow un ar ee ip or ash", "SAVOP", "DAN"),
    "fr": Style("b ch d f j l m n p r s t v", "eau é oi ain ette ou on ère ie eur", "SVAOP", "DNA"),
    "de": Style("b d f g k l pf r schw sp t w z", "ach ei ung ü au icht ör eng alt im", "SAPOV", "DAN"),
    "vi": Style("b ch đ g kh l m ng nh ph t tr x", "ạ ơi ương ế ình ào ức ồng ấy iên", "SVOPA", "NAD", gendered=False),
    "ja": Style(_KANA, _KANA, "SPOAV", "DAN", gendered=False, head_final=True),
}

Lexicon = dict[Concept, str]


def lexicons(seed: int) -> dict[str, Lexicon]:
    """Each language's word for each concept. No two words are spelt alike, even across languages."""
    chooser, taken = random.Random(seed), set()

    def coin(style: Style, syllables: int) -> str:
        while True:
            word = "".join(
                chooser.choice(part.split()) for _ in range(syllables) for part in (style.onsets, style.rimes)
            )
            if word not in taken:
                taken.add(word)
                return word

    def lexicon(style: Style) -> Lexicon:
        counts = COUNTS | {"pronoun": GENDERS if style.gendered else 1, "particle": 2 if style.head_final else 0}
        return {
            (kind, rank): coin(style, 1 if rank < 8 else 2) for kind, count in counts.items() for rank in range(count)
        }

    return {language: lexicon(style) for language, style in STYLES.items()}


def realise(sentence: Sentence, style: Style, lexicon: Lexicon) -> str:
    def phrase(part: Phrase | Pronoun | None, marker: Concept | None = None) -> list[Concept | None]:
        if part is None:
            return []
        if isinstance(part, Pronoun):
            concepts: list[Concept | None] = [("pronoun", part.gender if style.gendered else 0)]
        else:
            concepts = [{"D": part.determiner, "A": part.adjective, "N": part.noun}[slot] for slot in style.phrase]
        return [*concepts, marker] if style.head_final else [marker, *concepts]

    slots: dict[str, list[Concept | None]] = {
        "S": phrase(sentence.subject, ("particle", 0) if style.head_final else None),
        "O": phrase(sentence.object, ("particle", 1) if style.head_final else None),
        "P": phrase(sentence.place[1], sentence.place[0]) if sentence.place else [],
        "V": [sentence.verb],
        "A": [sentence.adverb],
    }
    words = [lexicon[concept] for slot in style.clause for concept in slots[slot] if concept]
    if style.head_final:
        return "".join(words) + ("。" if sentence.subject else "！")
    return " ".join(words).capitalize() + ("." if sentence.subject else "!")
