"""What one device computes and sends in a compiled program, read from its text, and the time that would take.

XLA's own analysis counts a loop's body once, and leaves out collectives.
"""

import functools
import math
import re
from collections import Counter
from typing import NamedTuple

from xljax.runtime.chips import Chip

EFFICIENCY = 0.4  # the share of a chip's peak that a projection takes its products to reach
HOP_SECONDS = 1e-6
# How often each byte of a collective's larger side goes round the ring.
_LAPS = {"all-reduce": 2, "all-gather": 1, "reduce-scatter": 1, "all-to-all": 1, "collective-permute": 1}
_COMPUTATION = re.compile(r"^(ENTRY )?%?([\w.-]+) [^\n]*\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_INSTRUCTION = re.compile(r"^ +(?:ROOT )?%?([\w.-]+) = (.*?) ([a-z-]+)\((.*)$", re.MULTILINE)
_ARRAY = re.compile(r"[a-z]+(\d*)\[([\d,]*)\]")


class Costs(NamedTuple):
    flops: float  # in matrix products
    collectives: int
    sent_bytes: float
    hops: float  # from a device to the next, one after another

    def seconds(self, chip: Chip) -> tuple[float, float]:
        """Projected, for computing and for communicating."""
        return self.flops / (EFFICIENCY * chip.flops), self.sent_bytes / chip.bandwidth + self.hops * HOP_SECONDS


def costs(program: str, devices: int, turns: int = 1) -> Costs:
    """An outermost loop of unknown length counts `turns` times."""
    bodies = {"" if entry else name: body for entry, name, body in _COMPUTATION.findall(program)}

    @functools.cache
    def of(computation: str, turns: int) -> dict[str, float]:
        instructions = _INSTRUCTION.findall(bodies[computation])
        types, total = {name: kind for name, kind, *_ in instructions}, Counter[str]()
        for _, kind, operation, rest in instructions:
            operands = [types[name] for name in re.findall(r"%([\w.-]+)", rest) if name in types]
            if operation == "dot":
                summed = re.search(r"lhs_contracting_dims=\{([\d,]*)", rest)
                left = _dimensions(operands[0])
                depth = math.prod(left[axis] for axis in _numbers(summed[1] if summed else ""))
                total["flops"] += 2 * depth * math.prod(_dimensions(kind))
            elif operation in _LAPS:
                size, ring = max(_bytes(kind), _bytes(" ".join(operands))), _ring(operation, rest, devices)
                share = 1 if operation == "collective-permute" else (ring - 1) / ring
                laps = _LAPS[operation]
                total.update({"collectives": 1, "sent_bytes": laps * share * size, "hops": laps * ring / 2})
            known = re.search(r'"known_trip_count":\{"n":"(\d+)"', rest)
            is_open = operation == "while" and not known
            repeats = int(known[1]) if known else turns if is_open else 1
            for called in re.findall(r"(?:calls|body|to_apply)=%([\w.-]+)", rest):
                total.update({key: repeats * value for key, value in of(called, 1 if is_open else turns).items()})
        return dict(total)

    return Costs(*(of("", turns).get(field, 0) for field in Costs._fields))  # type: ignore[arg-type]


def _numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(",") if number]


def _dimensions(kind: str) -> list[int]:
    return _numbers(_ARRAY.findall(kind)[0][1])


def _bytes(kinds: str) -> float:
    return sum(int(bits or 8) / 8 * math.prod(_numbers(dimensions)) for bits, dimensions in _ARRAY.findall(kinds))


def _ring(operation: str, attributes: str, devices: int) -> int:
    """How many devices take part. XLA writes their groups in three ways."""
    if operation == "collective-permute":
        return 2
    if listed := re.search(r"replica_groups=\{\{([\d,]+)\}", attributes):
        return len(_numbers(listed[1]))
    if shaped := re.search(r"replica_groups=\[\d+,(\d+)\]", attributes):
        return int(shaped[1])
    if named := re.search(r"replica_groups=mesh\[(.*?)\].*?\{(.*?)\}", attributes):
        sizes = dict(re.findall(r"'(\w+)'=(\d+)", named[1]))
        return math.prod(int(part or sizes[axis]) for axis, part in re.findall(r"'(\w+)'(?::\(\d+\)(\d+))?", named[2]))
    return devices
