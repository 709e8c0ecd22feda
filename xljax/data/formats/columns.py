"""What the name of a column, a key or a file's ending stands for."""

import functools
import re
from collections.abc import Sequence

from xljax.data import languages
from xljax.data.text import clean

_DOCUMENT = re.compile(r"(doc(ument)?|article|talk)[_ ]?(name|id)?s?|snt\.urlid")
_SIDES = {"source", "target", "src", "tgt", "trg", "text", "translation", "sentence", "original", "reference"}


@functools.cache
def _known() -> dict[str, str]:
    """Codes and English names, each with its code."""
    import babel.core

    names = {code: name for code, name in babel.Locale("en").languages.items() if code.isalpha()}
    longer = {code: short for code, short in babel.core.get_global("language_aliases").items() if len(code) == 3}
    codes = (code for code in (*names, *longer, "tl", "jp") if code not in _SIDES)
    return {name.lower(): code for code, name in names.items()} | {code: code for code in codes}


def language(name: str, directions: str = "") -> str | None:
    """For a code or an English name. A rare code counts only if `directions` has it."""
    code = languages.normalise(clean(name)).removesuffix("_text")
    if not languages.is_code(code) or code.endswith("_tok"):
        return _known().get(clean(name).lower())
    asked = re.split(r"[-_, ]+", directions.lower())
    root = code.partition("_")[0]
    return code if root in asked or _known().get(root) == root else _known().get(code)


def language_columns(names: Sequence[str], directions: str) -> dict[str, int]:
    """Each language's place among `names`; nothing if there are under two, or one comes twice."""
    found = [(code, at) for at, name in enumerate(names) if (code := language(name, directions))]
    # These are codes too, but far more often they number the rows.
    plain = [(code, at) for code, at in found if code not in ("id", "no") or re.search(rf"\b{code}\b", directions)]
    found = plain if len(plain) > 1 else found
    return dict(found) if len(dict(found)) == len(found) > 1 else {}


def document_column(names: Sequence[str]) -> int | None:
    return next((at for at, name in enumerate(names) if _DOCUMENT.fullmatch(languages.normalise(clean(name)))), None)


def names_sides(names: Sequence[str]) -> bool:
    """Whether this is a header such as "source, target", which says nothing of the languages."""
    return {clean(name).lower() for name in names} <= _SIDES
