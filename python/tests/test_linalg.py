import ml_dtypes
import numpy as np
import pytest
import scipy.linalg
from tilekit import linalg

BATCHES = [(), (1,), (5,), (70,), (2, 3), (0,)]


def matrices(rng, batch, order, dtype):
    """Well conditioned, in need of pivoting, and in any layout."""
    a = rng.standard_normal((*batch, order, order)) + 3 * np.sqrt(order) * np.eye(order)[rng.permutation(order)]
    a = (a / max(3 * np.sqrt(order), 1)).astype(dtype)
    return [a, a.swapaxes(-1, -2), a[..., ::-1, :], np.repeat(a, 2, -1)[..., ::2]][rng.integers(4)]


def assert_same(found, expected):
    assert (type(found), found.shape, found.dtype) == (type(expected), expected.shape, expected.dtype)
    tolerance = 1e-4 if expected.dtype == np.float32 else 1e-12
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def test_random_systems_agree_with_numpy(rng):
    for _ in range(200):
        batch, order = BATCHES[rng.integers(6)], int(rng.choice([0, 1, 2, 3, 7, 12, 49, 70]))
        a = matrices(rng, batch, order, rng.choice([np.float32, np.float64]))
        shape = [(order,), (order, 3), (*batch, order, 1), (4, *(1 for _ in batch), order, 2), (order, 0)][
            rng.integers(5)
        ]
        b = rng.standard_normal(shape).astype(rng.choice([np.float32, np.float64, np.int64]))
        before = a.copy(), b.copy()
        assert_same(linalg.solve(a, b, threads=int(rng.integers(1, 4))), np.linalg.solve(a, b))
        assert_same(linalg.solve(a.astype(float), b, mixed=True), np.linalg.solve(a.astype(float), b))
        assert_same(linalg.inv(a), np.linalg.inv(a))
        assert_same(linalg.det(a), np.linalg.det(a))
        for found, expected in zip(linalg.slogdet(a), np.linalg.slogdet(a), strict=True):
            assert_same(found, expected)
        if a.size:
            ratio = linalg.rcond(a) * np.linalg.cond(a.astype(float), 1)
            assert np.all((ratio > 0.99) & (ratio < 4))
        assert (a == before[0]).all() and (b == before[1]).all()


def test_factors_agree_with_scipy(rng):
    for _ in range(60):
        order, dtype, trans = int(rng.choice([1, 3, 20, 60])), rng.choice([np.float32, np.float64]), rng.integers(3)
        a, b = matrices(rng, (), order, dtype), rng.standard_normal((order, 2)[: rng.integers(1, 3)]).astype(dtype)
        for part in (a, a[:, : order // 2 + 1]):
            for found, expected in zip(linalg.lu_factor(part), scipy.linalg.lu_factor(part), strict=True):
                assert_same(found, expected)
        factors = scipy.linalg.lu_factor(a)
        assert_same(linalg.lu_solve(factors, b, trans), scipy.linalg.lu_solve(factors, b, trans))
    a, b = matrices(rng, (2, 3), 4, float), rng.standard_normal((5, 1, 1, 4, 2))
    assert_same(linalg.lu_solve(linalg.lu_factor(a), b), np.linalg.solve(a, b))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_16_bits_are_solved_in_float32(rng, dtype):
    a, b = matrices(rng, (3,), 5, dtype), rng.standard_normal(5).astype(dtype)
    assert_same(linalg.solve(a, b), np.linalg.solve(a.astype(np.float32), b.astype(np.float32)))


@pytest.mark.parametrize("order", [2, 60])
def test_a_singular_matrix_is_named_or_passed_over(order):
    a, b = np.tile(np.eye(order), (2, 3, 1, 1)), np.ones(order)
    a[1, 2, 1, 1] = 0
    for call in (lambda: linalg.solve(a, b), lambda: linalg.inv(a), lambda: linalg.solve(a, b, mixed=True)):
        with pytest.raises(np.linalg.LinAlgError, match=r"a\[1, 2\]"):
            call()
    assert np.isnan(linalg.solve(a, b, keep_going=True)).any(-1).tolist() == [[False] * 3, [False, False, True]]
    assert (linalg.det(a)[1, 2], linalg.slogdet(a[1, 2]), linalg.rcond(a)[1, 2]) == (0, (0, -np.inf), 0)
    with pytest.warns(RuntimeWarning, match="Singular"):
        factors = linalg.lu_factor(a)
    with pytest.raises(np.linalg.LinAlgError):
        linalg.lu_solve(factors, b)


def test_what_is_not_finite_shows():
    a = np.array([[1, np.nan], [0, 1]])
    assert np.isnan(linalg.solve(a, [1, 1])).all() and np.isnan(linalg.det(a))
    with pytest.warns(RuntimeWarning, match="overflowed"):
        linalg.solve([[1e-300]], [1e300])


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: linalg.solve(np.ones((2, 3)), np.ones(2)), np.linalg.LinAlgError, "square"),
        (lambda: linalg.solve(np.eye(2), np.ones(3)), ValueError, "b has shape"),
        (lambda: linalg.solve(np.ones((2, 2, 2)), np.ones((3, 2, 1))), ValueError, "broadcast"),
        (lambda: linalg.inv(np.eye(2, dtype=complex)), TypeError, "a has type"),
        (lambda: linalg.lu_factor([[np.inf]]), ValueError, "a must not"),
        (lambda: linalg.lu_solve((np.eye(2), [0, 2]), [1, 1]), ValueError, "piv"),
        (lambda: linalg.lu_solve((np.eye(2), [0, -1]), [1, 1]), ValueError, "piv"),
        (lambda: linalg.lu_solve((np.eye(2), [0, 1]), [1, 1], 3), ValueError, "trans"),
    ],
)
def test_errors_name_the_argument(call, kind, message):
    with pytest.raises(kind, match=message):
        call()
