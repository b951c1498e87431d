import numpy as np
import pytest

from poseface.synthesis.rasteriser import rasterise


def slow_rasterise(points, triangles, attributes, background):
    values, depth = background.copy(), np.full(background.shape[:2], -np.inf)
    for row, column in np.ndindex(depth.shape):
        for corners in triangles:
            system = np.vstack([points[corners, :2].T, np.ones(3)])
            weights = np.linalg.solve(system, [column + 0.5, row + 0.5, 1])
            z = weights @ points[corners, 2]
            if weights.min() >= 0 and z > depth[row, column]:
                depth[row, column], values[row, column] = z, weights @ attributes[corners]
    return values, depth


@pytest.mark.parametrize(("seed", "channels"), [(0, 1), (1, 3), (2, 5)])
def test_crossing_triangles_match_the_slow_oracle(seed, channels):
    rng = np.random.default_rng(seed)
    points, triangles = rng.uniform(-6, 24, (24, 3)), np.arange(24).reshape(8, 3)
    scene = points, triangles, rng.random((24, channels)), rng.random((14, 19, channels))
    values, depth = slow_rasterise(*scene)
    raster = rasterise(*scene)
    assert 0 < np.isfinite(depth).mean() < 1
    np.testing.assert_allclose(raster.values, values, atol=1e-5)
    np.testing.assert_allclose(raster.depth, depth, atol=1e-4)


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_the_nearer_triangle_hides_the_other(order):
    points = np.array([(x, y, z) for z in (1, 2) for x, y in [(0, 0), (20, 0), (0, 20)]])
    triangles = np.arange(6).reshape(2, 3)[order]
    background = np.zeros((4, 4, 1), np.float32)
    np.testing.assert_allclose(rasterise(points, triangles, points[:, 2:], background).values, 2)
    assert not background.any()


@pytest.mark.parametrize(("corners", "drawn"), [((0, 1, 2), True), ((0, 2, 1), False)])
def test_culling_keeps_counter_clockwise_triangles(corners, drawn):
    down_then_right = np.array([(0, 0, 0), (0, 9, 0), (9, 0, 0)])
    scene = down_then_right, np.array([corners]), np.ones((3, 1)), np.zeros((4, 4, 1))
    np.testing.assert_allclose(rasterise(*scene, cull=True).values, drawn)


def test_an_edge_through_pixel_centres_leaves_no_crack():
    points = np.array([(-0.1, -0.1, 0), (7.3, -0.1, 0), (7.3, 7.3, 0), (-0.1, 7.3, 0)])
    triangles = np.array([(0, 1, 2), (2, 3, 0)])
    assert rasterise(points, triangles, np.ones((4, 1)), np.zeros((7, 7, 1))).values.all()


def test_flat_and_distant_triangles_draw_nothing():
    flat = [(0.5, 0.5, 0), (1.5, 1.5, 0), (2.5, 2.5, 0)]
    distant = [(1e30, 0, 0), (2e30, 0, 0), (1e30, 4, 0)]
    points = np.array(flat + distant)
    raster = rasterise(points, np.arange(6).reshape(2, 3), np.ones((6, 1)), np.zeros((4, 4, 1)))
    assert np.isneginf(raster.depth).all()


@pytest.mark.parametrize(
    ("points", "triangle", "channels", "message"),
    [
        (np.eye(3), (0, 1, 3), 1, "from 0 to 2"),
        (np.eye(3), (0, 1, -1), 1, "from 0 to 2"),
        (np.eye(3), (0, 1), 1, r"triangles \[T, 3\]"),
        (np.eye(3), (0, 1, 2), 2, r"attributes \[V, 1\]"),
        (np.full((3, 3), np.nan), (0, 1, 2), 1, "finite"),
    ],
)
def test_a_malformed_mesh_is_refused(points, triangle, channels, message):
    with pytest.raises(ValueError, match=message):
        rasterise(points, np.array([triangle]), np.ones((3, channels)), np.zeros((4, 4, 1)))
