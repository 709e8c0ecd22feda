"""Line charts of what a run logged."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from xljax.report.svg import FONT, Picture, extent

Curve = Sequence[tuple[float, float]]  # steps and values

_WIDTH, _HEIGHT, _LEFT, _TOP, _RIGHT = 300, 170, 52, 12, 22
_COLOURS = ("#1d4ed8", "#ea580c", "#15803d", "#a21caf", "#0e7490", "#b91c1c", "#4b5563", "#a16207")
_DASHES = ("none", "6 3", "2 3")
_MOST_POINTS, _FEW_POINTS = 200, 20


def curves_svg(curves: Mapping[str, Curve], unit: str = "step") -> bytes:
    lines = {label: _thinned(np.array(curve, float)) for label, curve in curves.items()}
    steps, values = np.concatenate(list(lines.values())).T
    across, up = _ticks(0, steps.max(), least_gap=1), _ticks(values.min(), values.max())
    corner, span = np.array([across[0], up[0]]), np.array([np.ptp(across), np.ptp(up)])

    def place(point: object) -> list[float]:
        return ((np.array(point) - corner) / span * [_WIDTH, -_HEIGHT] + [_LEFT, _TOP + _HEIGHT]).round(1).tolist()

    picture, bottom = Picture(), _TOP + _HEIGHT
    for value in up:
        y = place([0, value])[1]
        picture.add("path", d=f"M{_LEFT} {y}h{_WIDTH}", stroke="#e5e7eb")
        picture.add("text", _label(value), x=_LEFT - 6, y=y + 4, text_anchor="end", fill="#555")
    for step in across:
        picture.add("text", _label(step), x=place([step, 0])[0], y=bottom + FONT + 4, text_anchor="middle", fill="#555")
    picture.add("text", unit, x=_LEFT + _WIDTH // 2, y=bottom + 2 * FONT + 8, text_anchor="middle", fill="#555")

    x, y = _LEFT, bottom + 4 * FONT + 2
    for number, (label, points) in enumerate(lines.items()):
        pen = {"stroke": _COLOURS[number % len(_COLOURS)], "fill": "none", "stroke_linecap": "round"}
        dashes, places = _DASHES[number // len(_COLOURS) % len(_DASHES)], [f"{a} {b}" for a, b in map(place, points)]
        if x > _LEFT and x + extent([label]) + 20 > _LEFT + _WIDTH:
            x, y = _LEFT, y + FONT + 5
        picture.add("path", d=f"M{'L'.join(places)}M{x} {y - 4}h14", stroke_width=2, stroke_dasharray=dashes, **pen)
        if len(places) <= _FEW_POINTS:
            picture.add("path", d="".join(f"M{at}h0" for at in places), stroke_width=6, **pen)
        picture.add("text", label, x=x + 20, y=y)
        x += extent([label]) + 30
    return picture.finished(max(_LEFT + _WIDTH + _RIGHT, _LEFT + 20 + extent(list(lines))), y + 8)


def _thinned(points: np.ndarray) -> np.ndarray:
    return np.array([part.mean(axis=0) for part in np.array_split(points, min(len(points), _MOST_POINTS))])


def _ticks(least: float, most: float, least_gap: float = 0) -> list[float]:
    """Round numbers that span the two."""
    wanted = max((most - least) / 5, least_gap) or abs(most) / 10 or 1
    power = 10 ** math.floor(math.log10(wanted))
    gap = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= wanted)
    first = math.floor(least / gap)
    return [gap * count for count in range(first, max(math.ceil(most / gap), first + 1) + 1)]


def _label(value: float) -> str:
    return f"{value / 1000:g}k" if abs(value) >= 10_000 else f"{value:,.6g}"
