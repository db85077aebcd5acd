"""Linear systems by LU with partial pivoting, with the signatures of `numpy.linalg` and `scipy.linalg`.

Every function takes a stack of matrices, `[..., rows, columns]`. Results are float32 if all inputs are
float32, float16 or bfloat16, and otherwise float64. Complex numbers are refused. `threads` is the most
threads to use. A result that overflows gives a `RuntimeWarning`.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import ArrayLike, NDArray

from tilekit import _inputs, _native

__all__ = ["LinAlgError", "SlogdetResult", "det", "inv", "lu_factor", "lu_solve", "rcond", "slogdet", "solve"]

_Array = NDArray[Any]
_F32, _F64 = np.dtype(np.float32), np.dtype(np.float64)


class SlogdetResult(NamedTuple):
    """A determinant's sign, and the natural logarithm of its magnitude."""

    sign: Any
    logabsdet: Any


def _real(value: ArrayLike, name: str) -> _Array:
    array = value if type(value) is np.ndarray else _inputs.as_array(value, name)
    dtype = array.dtype
    if dtype is _F64 or (dtype.kind == "f" and dtype.itemsize <= 8) or _inputs.is_bfloat16(dtype):
        return array
    if dtype.kind not in "iub":
        raise TypeError(f"{name} has type {dtype}, expected real numbers of at most 64 bits")
    return array.astype(_F64)


def _square(value: ArrayLike, name: str = "a") -> _Array:
    array = _real(value, name)
    if array.ndim < 2 or array.shape[-1] != array.shape[-2]:
        raise LinAlgError(f"{name} has shape {array.shape}, but its last two dimensions must be square")
    return array


def _width(array: _Array) -> np.dtype[Any]:
    return _F64 if array.itemsize == 8 else _F32


def _stacked(array: _Array, kept: int = 2) -> _Array:
    """With at most one axis before the last `kept`."""
    if array.ndim <= kept + 1:
        return array
    return array.reshape(math.prod(array.shape[:-kept]), *array.shape[-kept:])


def _report(trouble: "_native._Trouble", name: str, batch: tuple[int, ...], keep_going: bool = False) -> None:
    def item(index: int) -> str:
        return f"{name}{[int(at) for at in np.unravel_index(index, batch)] if batch else ''}"

    singular, overflowed = trouble or (None, None)
    if singular is not None and not keep_going:
        raise LinAlgError(f"Singular matrix: {item(singular)}")
    if overflowed is not None:
        _inputs.warn(f"the result for {item(overflowed)} overflowed", RuntimeWarning)


def _system(a: _Array, b: _Array) -> tuple[_Array, _Array]:
    """The matrices at the common width, and a copy of the right-hand sides as matrices, with one batch shape."""
    sides = b[:, None] if b.ndim == 1 else b
    if sides.ndim < 2 or sides.shape[-2] != a.shape[-1]:
        raise ValueError(f"b has shape {b.shape}, expected ({a.shape[-1]},) or (..., {a.shape[-1]}, k)")
    if a.itemsize < 8 and b.itemsize == 8:
        a = _inputs.copy_as(a, _F64)
    if a.shape[:-2] != sides.shape[:-2]:
        try:
            batch = np.broadcast_shapes(a.shape[:-2], sides.shape[:-2])
        except ValueError:
            raise ValueError(f"b has shape {b.shape}, which does not broadcast with the matrices' {a.shape}") from None
        a, sides = np.broadcast_to(a, batch + a.shape[-2:]), np.broadcast_to(sides, batch + sides.shape[-2:])
    return a, _inputs.copy_as(sides, _width(a))


def solve(a: ArrayLike, b: ArrayLike, *, keep_going: bool = False, mixed: bool = False, threads: int = 1) -> _Array:
    """Solves `a @ x = b`. As in NumPy 2, `b` is a vector if it has one dimension, and otherwise `[..., n, k]`.

    A singular matrix raises `LinAlgError`; with `keep_going`, its solution is NaN instead. `mixed` refines
    float64 solutions from float32 factors, which is faster from an order of several hundred.
    """
    matrices, sides = _square(a), _real(b, "b")
    if matrices.ndim == 2 and sides.ndim > 2 and sides.shape[-2] == len(matrices):
        # One factorization serves all the right-hand sides.
        moved = np.moveaxis(sides, -2, 0)
        columns = moved.reshape(len(moved), math.prod(moved.shape[1:]))
        x = solve(matrices, columns, keep_going=keep_going, mixed=mixed, threads=threads)
        return np.ascontiguousarray(np.moveaxis(x.reshape(moved.shape), 0, -2))
    matrices, x = _system(matrices, sides)
    stack = _stacked(matrices)
    if not mixed:
        trouble = _native.solve(stack, _stacked(x), False, threads)
    elif x.dtype != _F64:
        raise TypeError("mixed=True needs float64 in a or b")
    else:
        with np.errstate(over="ignore"):
            trouble = _native.solve_mixed(stack, stack.astype(_F32), _stacked(x), threads)
    if trouble:
        _report(trouble, "a", x.shape[:-2], keep_going)
    return x[..., 0] if sides.ndim == 1 else x


def inv(a: ArrayLike, *, keep_going: bool = False, threads: int = 1) -> _Array:
    """The inverse. A singular matrix raises `LinAlgError`; with `keep_going`, its inverse is NaN instead."""
    matrices = _square(a)
    inverses = np.empty(matrices.shape, _width(matrices))
    if trouble := _native.solve(_stacked(matrices), _stacked(inverses), True, threads):
        _report(trouble, "a", matrices.shape[:-2], keep_going)
    return inverses


def _determinants(a: ArrayLike, threads: int) -> tuple[_Array, np.dtype[Any]]:
    matrices = _square(a)
    rows, trouble = _native.determinants(_stacked(matrices), threads)
    if trouble:
        _report(trouble, "a", matrices.shape[:-2])
    return rows.reshape(3, *matrices.shape[:-2]), _width(matrices)


def det(a: ArrayLike, *, threads: int = 1) -> Any:
    """The determinant, which is NaN for a matrix that is not finite."""
    rows, dtype = _determinants(a, threads)
    return rows[0].astype(dtype)


def slogdet(a: ArrayLike, *, threads: int = 1) -> SlogdetResult:
    """The determinant's sign and logarithm: 0 and -inf for a singular matrix."""
    rows, dtype = _determinants(a, threads)
    return SlogdetResult(rows[1].astype(dtype), rows[2].astype(dtype))


def rcond(a: ArrayLike, *, threads: int = 1) -> Any:
    """An estimate of the reciprocal condition number in the 1-norm. A solution loses -log10 of it in digits."""
    matrices = _square(a)
    return _native.rconds(_stacked(matrices), threads).reshape(matrices.shape[:-2])[()]


def _check_finite(array: _Array, name: str) -> None:
    if not np.isfinite(_inputs.copy_as(array, _F32) if array.dtype.kind == "V" else array).all():
        raise ValueError(f"{name} must not contain infs or NaNs")


def lu_factor(
    a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True, *, threads: int = 1
) -> tuple[_Array, NDArray[np.int32]]:
    """L and U packed in one matrix, and the row that each step swapped with its own.

    A singular matrix gives a `RuntimeWarning`. `overwrite_a` only permits, as in SciPy: `a` is never changed.
    """
    matrices = _real(a, "a")
    if matrices.ndim < 2:
        raise ValueError(f"a has shape {matrices.shape}, expected a matrix or a stack of them")
    if check_finite:
        _check_finite(matrices, "a")
    lu, piv, trouble = _native.factor(_stacked(matrices), threads)
    try:
        _report(trouble, "a", matrices.shape[:-2])
    except LinAlgError as error:
        _inputs.warn(str(error), RuntimeWarning)
    return lu.reshape(matrices.shape), piv.reshape(*matrices.shape[:-2], min(matrices.shape[-2:]))


def lu_solve(
    lu_and_piv: tuple[ArrayLike, ArrayLike],
    b: ArrayLike,
    trans: int = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
    *,
    threads: int = 1,
) -> _Array:
    """Solves `a @ x = b` from `lu_factor(a)`, or `a.T @ x = b` if `trans` is 1 or 2.

    Singular factors raise `LinAlgError`. `overwrite_b` only permits, as in SciPy: `b` is never changed.
    """
    try:
        lu, piv = lu_and_piv
    except (TypeError, ValueError):
        raise TypeError("lu_and_piv must be the pair that lu_factor returns") from None
    factors, pivots, sides = _square(lu, "lu"), _inputs.integers(piv, "piv"), _real(b, "b")
    if trans not in (0, 1, 2):
        raise ValueError(f"trans is {trans!r}, expected 0, 1 or 2")
    if pivots.shape != factors.shape[:-1]:
        raise ValueError(f"piv has shape {pivots.shape}, expected {factors.shape[:-1]}")
    if check_finite:
        _check_finite(sides, "b")
    factors, x = _system(factors if factors.itemsize > 2 else _inputs.copy_as(factors, _F32), sides)
    pivots = pivots if pivots.shape == x.shape[:-1] else np.broadcast_to(pivots, x.shape[:-1])
    if trouble := _native.solve_factored(_stacked(factors), _stacked(pivots, 1), _stacked(x), trans != 0, threads):
        _report(trouble, "lu", x.shape[:-2])
    return x[..., 0] if sides.ndim == 1 else x
