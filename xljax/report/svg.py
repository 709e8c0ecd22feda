"""A small SVG writer. Labels are text, so the viewer's own fonts draw any script."""

from xml.etree import ElementTree

FONT = 12


class Picture:
    def __init__(self) -> None:
        self._root = ElementTree.Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "font-family": "sans-serif"})
        self.add("rect", width="100%", height="100%", fill="white")

    def add(
        self, tag: str, text: str | None = None, parent: ElementTree.Element | None = None, **fields: object
    ) -> ElementTree.Element:
        attributes = {name.replace("_", "-"): str(value) for name, value in fields.items()}
        element = ElementTree.SubElement(self._root if parent is None else parent, tag, attributes)
        element.text = text and "".join(character for character in text if character.isprintable())
        return element

    def finished(self, width: int, height: int) -> bytes:
        size = {"width": str(width), "height": str(height), "viewBox": f"0 0 {width} {height}"}
        self._root.attrib |= size | {"font-size": str(FONT)}
        return ElementTree.tostring(self._root, encoding="utf-8")
