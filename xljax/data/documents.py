"""The lines of text that come before each line of a document."""

from collections import deque
from collections.abc import Hashable, Sequence

from xljax.data.text import clean

Context = tuple[str, ...]  # earlier lines, oldest first
Window = Sequence[str]  # earlier sentences, then the one in question


class History:
    """Is shown lines in order. A blank line, or a new document id, starts it afresh."""

    def __init__(self, sentences: int) -> None:
        self._lines: deque[str] = deque(maxlen=sentences)
        self._document: Hashable = None

    def before(self, line: str, document: Hashable = None) -> Context:
        blank = not clean(line)
        if blank or document != self._document:
            self._lines.clear()
        context, self._document = tuple(self._lines), document
        if not blank:
            self._lines.append(line)
        return context


def misplaced(contexts: Sequence[Context]) -> list[Context]:
    """Gives each line that has a context that of the line half the text away. The others still have none."""
    filled = [context for context in contexts if context]
    moved = iter(filled[len(filled) // 2 :] + filled[: len(filled) // 2])
    return [context and next(moved) for context in contexts]
