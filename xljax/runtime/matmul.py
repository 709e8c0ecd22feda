"""The matrix product of every model: operands in a chosen type, result and gradients in float32."""

import functools

import jax
import jax.numpy as jnp
from jax.experimental.layout import Layout, with_layout_constraint
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from xljax.runtime.hardware import device_count


def matmul(
    left: Float[Array, "*batch m k"],
    right: Float[Array, "*batch _ _"],
    dtype: DTypeLike = jnp.float32,
    *,
    transpose: bool = False,
) -> Float[Array, "*batch m n"]:
    """`left @ right`, or `left @ right.mT` with `transpose`. A 2-D `right` serves every row of `left`."""
    if right.ndim == 2 and (left.ndim == 1 or (left.ndim > 2 and _is_whole())):
        flat = matmul(left.reshape(-1, left.shape[-1]), right, dtype, transpose=transpose)
        return flat.reshape(*left.shape[:-1], -1)
    return _product(left, right, jnp.dtype(dtype), transpose)


def outer_sum(left: Float[Array, "kept *rest k"], right: Float[Array, "kept *rest n"]) -> Float[Array, "kept k n"]:
    """The sum of the outer products of two arrays' vectors, over every axis but the first: a matrix's gradient."""
    if not _is_whole():
        return jnp.einsum("b...k,b...n->bkn", left, right, preferred_element_type=jnp.float32)
    left, right = (array.reshape(len(array), -1, array.shape[-1]) for array in (left, right))
    return _dot(transposed(left), right, False)


def _is_whole() -> bool:
    """Merging an array's axes or fixing its layout speeds up a CPU, but makes XLA gather one that is sharded."""
    return device_count() == 1


def _dot(left: Array, right: Array, transpose: bool) -> Array:
    spec = "...mk,...nk->...mn" if transpose else "...mk,...kn->...mn"
    return jnp.einsum(spec, left, right, preferred_element_type=jnp.float32)


def transposed(x: Array) -> Array:
    """`x.mT`, as a copy on a CPU."""
    if not _is_whole():
        return x.mT
    # XLA folds a transposed left operand into the product, and on a CPU that product then leaves
    # the fast library and runs in float32. A real copy is several times cheaper.
    row_major = Layout(major_to_minor=tuple(range(x.ndim)))
    return jax.lax.platform_dependent(
        jnp.asarray(x).mT, cpu=lambda y: with_layout_constraint(y, row_major), default=lambda y: y
    )


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _product(left: Array, right: Array, dtype: jnp.dtype, transpose: bool) -> Array:
    return _dot(left.astype(dtype), right.astype(dtype), transpose)


def _forward(left: Array, right: Array, dtype: jnp.dtype, transpose: bool) -> tuple[Array, tuple[Array, ...]]:
    operands = left.astype(dtype), right.astype(dtype)
    # The empty arrays carry the types that the gradients must have.
    return _dot(*operands, transpose), (*operands, jnp.empty(0, left.dtype), jnp.empty(0, right.dtype))


def _backward(dtype: jnp.dtype, transpose: bool, saved: tuple[Array, ...], grad: Array) -> tuple[Array, Array]:
    left, right, like_left, like_right = saved
    grad = grad.astype(dtype)
    left_grad = _dot(grad, right, not transpose)
    if left.ndim > right.ndim:
        right_grad = outer_sum(*(array[None] for array in ((grad, left) if transpose else (left, grad))))[0]
    else:
        right_grad = _over_rows(grad, left) if transpose else _over_rows(left, grad)
    return left_grad.astype(like_left.dtype), right_grad.astype(like_right.dtype)


def _over_rows(first: Array, second: Array) -> Array:
    """`first.mT @ second`. Where `first` dwarfs the other and the result, as logits do, those are the ones to copy."""
    if first.ndim > 2 or first.size <= second.size + first.shape[1] * second.shape[1]:
        return _dot(transposed(first), second, False)
    # Without the barrier XLA would swap the operands back.
    return transposed(jax.lax.optimization_barrier(_dot(transposed(second), first, False)))


_product.defvjp(_forward, _backward)
