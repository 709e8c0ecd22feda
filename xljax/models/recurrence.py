"""A scan over time whose weights get their gradients in one product each, after the loop.

Differentiating a plain scan adds a whole matrix to each weight's gradient at every position, which
moves more memory than all the rest of the step.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array

from xljax.runtime.matmul import matmul, outer_sum, transposed

# Matrices by name: [inputs, outputs], or one for each row, [rows, inputs, outputs].
Matrices = Mapping[str, Array]
# (a matrix's name, [rows, queries, inputs]) -> their product
Dot = Callable[[str, Array], Array]
# (dot, constants, carry, this position's inputs) -> (carry, outputs). It uses each matrix once.
Cell = Callable[[Dot, Any, Any, Any], tuple[Any, Any]]


def plain_dot(matrices: Matrices, dtype: DTypeLike) -> Dot:
    operands = _operands(matrices, dtype)
    return lambda name, x: matmul(x, operands[name], operands[name].dtype)


def _operands(matrices: Matrices, dtype: DTypeLike) -> Matrices:
    # XLA on a CPU has no bfloat16 kernel for some of the products with a matrix for each row.
    return {name: matrix.astype(dtype) if matrix.ndim == 2 else matrix for name, matrix in matrices.items()}


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def recur(cell: Cell, dtype: DTypeLike, matrices: Matrices, constants: Any, carry: Any, inputs: Any) -> Any:
    """The cell's outputs at each position. Time is the first axis of those and of `inputs`."""
    return jax.lax.scan(functools.partial(cell, plain_dot(matrices, dtype), constants), carry, inputs)[1]


def _forward(cell: Cell, dtype: DTypeLike, matrices: Matrices, constants: Any, carry: Any, inputs: Any) -> Any:
    # Cast and transposed once, and not at every position.
    matrices = _operands(matrices, dtype)
    pairs = {name: (matrix, transposed(matrix)) for name, matrix in matrices.items()}

    def tapped(constants: Any, carry: Any, inputs: Any, taps: Any) -> Any:
        """One position. The taps are zeros added to the products, so their gradients are the products'."""
        operands = {}

        def dot(name: str, x: Array) -> Array:
            operands[name] = x
            return _fixed_product(x, *pairs[name]) + taps[name]

        carry, outputs = cell(dot, constants, carry, inputs)
        return carry, (outputs, operands)

    def run(constants: Any, carry: Any, inputs: Any, taps: Any) -> Any:
        return jax.lax.scan(lambda carry, at: tapped(constants, carry, *at), carry, (inputs, taps))[1]

    length, first = len(jax.tree.leaves(inputs)[0]), jax.tree.map(lambda array: array[0], inputs)
    shapes = jax.eval_shape(lambda: tapped(constants, carry, first, dict.fromkeys(matrices, 0.0))[1][1])
    taps = {name: jnp.zeros((length, *x.shape[:-1], matrices[name].shape[-1])) for name, x in shapes.items()}
    outputs, pullback, operands = jax.vjp(run, constants, carry, inputs, taps, has_aux=True)
    return outputs, (matrices, pullback, operands)


def _backward(cell: Cell, dtype: DTypeLike, saved: Any, grad: Any) -> tuple[Any, ...]:
    matrices, pullback, operands = saved
    *others, taps = pullback(grad)

    def gradient(name: str) -> Array:
        sides = (side.astype(matrices[name].dtype) for side in (operands[name], taps[name]))
        if matrices[name].ndim == 3:
            return outer_sum(*(side.swapaxes(0, 1) for side in sides))
        return outer_sum(*(side[None] for side in sides))[0]

    return {name: gradient(name) for name in matrices}, *others


recur.defvjp(_forward, _backward)


@jax.custom_vjp
def _fixed_product(x: Array, matrix: Array, turned: Array) -> Array:
    return matmul(x, matrix, matrix.dtype)


_fixed_product.defvjp(
    lambda x, matrix, turned: (matmul(x, matrix, matrix.dtype), turned),
    lambda turned, grad: (matmul(grad, turned, turned.dtype), None, None),
)
