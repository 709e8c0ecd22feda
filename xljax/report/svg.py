"""A small SVG writer. Labels are text, so the viewer's own fonts draw any script."""

import unicodedata
from collections.abc import Sequence
from xml.etree import ElementTree

from xljax.errors import InputError

FONT = 12
_TAGS = {"svg", "rect", "path", "text", "title"}
_ATTRIBUTES = {"x", "y", "d", "width", "height", "viewBox", "transform", "opacity", "fill", "stroke", "font", "text"}


class Picture:
    def __init__(self) -> None:
        self._root = ElementTree.Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "font-family": "sans-serif"})
        self.add("rect", width="100%", height="100%", fill="white")

    def add(
        self, tag: str, text: str | None = None, parent: ElementTree.Element | None = None, /, **fields: object
    ) -> ElementTree.Element:
        attributes = {name.replace("_", "-"): str(value) for name, value in fields.items()}
        element = ElementTree.SubElement(self._root if parent is None else parent, tag, attributes)
        element.text = text and "".join(character for character in text if character.isprintable())
        return element

    def finished(self, width: int, height: int) -> bytes:
        size = {"width": str(width), "height": str(height), "viewBox": f"0 0 {width} {height}"}
        self._root.attrib |= size | {"font-size": str(FONT)}
        return ElementTree.tostring(self._root, encoding="utf-8")


def extent(labels: Sequence[str]) -> int:
    """About how wide the widest is."""
    ems = (sum(1 if unicodedata.east_asian_width(c) in "WFA" else 0.65 for c in label) for label in labels)
    return round(FONT * max(ems, default=0))


def inline(svg: bytes) -> str:
    """A picture as part of a page. Only what `Picture` draws is kept, since the file may be anyone's."""
    try:
        root = ElementTree.fromstring(svg)
    except ElementTree.ParseError as error:
        raise InputError(f"a run's picture is damaged ({error}); copy the whole folder again") from None
    for element in root.iter():
        tag = element.tag.rpartition("}")[2]
        element.tag = tag if tag in _TAGS else "desc"
        element.attrib = {name: value for name, value in element.items() if name.partition("-")[0] in _ATTRIBUTES}
    return ElementTree.tostring(root, encoding="unicode", short_empty_elements=False)
