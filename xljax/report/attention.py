"""Attention as an SVG heat map. Its labels are text, so the viewer's own fonts draw any script."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

_CELL, _FONT, _GAP = 18, 12, 8
_COLOURS = {"context": "#c2410c", "sentence": "#1d4ed8"}
_FAINTEST = 0.005


class Panel(NamedTuple):
    pieces: Sequence[str]
    weights: np.ndarray  # [output piece, piece]


class Attention(NamedTuple):
    output: Sequence[str]
    context: Panel
    sentence: Panel


def attention_svg(attention: Attention) -> bytes:
    """A row for each piece of the translation, and a column for each piece that was read."""
    panels = {name: panel for name in _COLOURS if (panel := getattr(attention, name)).pieces}
    left = _extent(attention.output) + 2 * _GAP
    top = _extent([piece for panel in panels.values() for piece in panel.pieces]) + _CELL + 2 * _GAP
    height = _CELL * len(attention.output)
    svg = ElementTree.Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "font-family": "sans-serif"})

    def add(
        tag: str, text: str | None = None, parent: ElementTree.Element = svg, **fields: object
    ) -> ElementTree.Element:
        element = ElementTree.SubElement(parent, tag, {k.replace("_", "-"): str(v) for k, v in fields.items()})
        element.text = text and "".join(c for c in text if c.isprintable())
        return element

    add("rect", width="100%", height="100%", fill="white")
    for row, piece in enumerate(attention.output):
        add("text", piece, x=left - _GAP, y=top + _CELL * row + _FONT + 1, text_anchor="end")
    for name, panel in panels.items():
        add("text", name, x=left, y=_CELL, fill=_COLOURS[name], font_weight="bold")
        for column, piece in enumerate(panel.pieces):
            add("text", piece, transform=f"translate({left + _CELL * column + _FONT + 1} {top - _GAP}) rotate(-90)")
        for row, column in np.argwhere(panel.weights >= _FAINTEST).tolist():
            weight, place = panel.weights[row, column], {"x": left + _CELL * column, "y": top + _CELL * row}
            cell = add(
                "rect", None, svg, **place, width=_CELL, height=_CELL, fill=_COLOURS[name], opacity=f"{weight:.3f}"
            )
            add("title", f"{attention.output[row]} ← {panel.pieces[column]}: {weight:.2f}", cell)
        width = _CELL * len(panel.pieces)
        add("rect", x=left, y=top, width=width, height=height, fill="none", stroke="#999")
        left += max(width, _extent([name])) + _CELL
    size = {"width": str(left), "height": str(top + height + _GAP)}
    svg.attrib |= size | {"viewBox": f"0 0 {size['width']} {size['height']}", "font-size": str(_FONT)}
    return ElementTree.tostring(svg, encoding="utf-8")


def _extent(labels: Sequence[str]) -> int:
    ems = (sum(1 if unicodedata.east_asian_width(c) in "WFA" else 0.65 for c in label) for label in labels)
    return round(_FONT * max(ems, default=0))
