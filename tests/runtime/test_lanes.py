import numpy as np
import pytest

from flockcast.runtime import polynomials
from flockcast.runtime.jit import kernel
from flockcast.runtime.lanes import WIDTH, lanes, least, widened
from flockcast.runtime.tiles import tiled, untiled, zeros


@kernel
def operations(x, y, out):
    x, y, out = lanes((x, y, out))
    total = widened(0.0)
    for t in range(len(x)):
        a, b = x[t], y[t]
        total += a
        out[0, t] = (a + 1) * b - 2 / b
        out[1, t] = min(a, b) + max(a, 0.5)
        out[2, t] = np.where(a > b, np.sqrt(abs(a)), t > 1)
        out[3, t] = least(a * a, b * b)
        out[4, t] = total


def test_arithmetic_in_lanes_is_numpys():
    a, b = np.random.default_rng(0).normal(size=(2, 5, WIDTH)).astype(np.float32)
    operations(a, b, out := zeros(5, 5))
    expected = [
        (a + 1) * b - 2 / b,
        np.minimum(a, b) + np.maximum(a, 0.5),
        np.where(a > b, np.sqrt(np.abs(a)), np.arange(5)[:, None] > 1),
        np.minimum(a * a, b * b),
        a.cumsum(axis=0),
    ]
    np.testing.assert_allclose(out, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("n", [0, 1, WIDTH, 2 * WIDTH + 3])
@pytest.mark.parametrize("shape", [(), (4,), (2, 3)])
def test_rows_come_back_from_tiles(n, shape):
    rows = np.random.default_rng(0).normal(size=(n, *shape)).astype(np.float32)
    tiles = tiled(rows, spare=-7)
    assert tiles.shape == (-(-n // WIDTH), *shape, WIDTH)
    np.testing.assert_array_equal(untiled(tiles, n), rows)
    assert (untiled(tiles, 99)[n:] == -7).all()


def test_the_polynomials_are_as_exact_as_they_say():
    for x in np.linspace(-50, 0, 101):
        assert polynomials.exp(x) == pytest.approx(np.exp(x), abs=1e-9)
    for ratio in np.linspace(0.5, 3, 101):
        assert polynomials.log_ratio(ratio, 1.0) == pytest.approx(np.log(ratio), abs=2e-9)
    for x in np.geomspace(1e-3, 1e4, 101):
        assert polynomials.log(x) == pytest.approx(np.log(x), abs=1e-5)
