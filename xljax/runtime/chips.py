"""Accelerators, by their makers' figures."""

from typing import NamedTuple


class Chip(NamedTuple):
    kinds: tuple[str, ...]  # how JAX's `device_kind` starts
    flops: float  # a second, in dense bfloat16 products
    memory: float  # bytes
    bandwidth: float  # bytes a second round a ring: one axis of a TPU torus, or all the network links of 8 GPUs


CHIPS = {
    "tpu-v4": Chip(("TPU v4",), 275e12, 32e9, 90e9),
    "tpu-v5e": Chip(("TPU v5 lite", "TPU v5e"), 197e12, 16e9, 90e9),
    "tpu-v5p": Chip(("TPU v5",), 459e12, 95e9, 180e9),
    "tpu-v6e": Chip(("TPU v6",), 918e12, 32e9, 180e9),
    "a100": Chip(("NVIDIA A100",), 312e12, 80e9, 200e9),
    "h100": Chip(("NVIDIA H100",), 989e12, 80e9, 400e9),
    "h200": Chip(("NVIDIA H200",), 989e12, 141e9, 400e9),
}
