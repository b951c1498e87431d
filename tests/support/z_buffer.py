"""The renderer in vectorised NumPy: its oracle, and the baseline of `benchmarks/render.py`."""

import numpy as np


def z_buffer(points, triangles, attributes, side):
    """Each pixel's attributes and depth, from every front-facing triangle's box at once."""
    a, b, c = points[triangles.T]
    area = (b[:, 0] - a[:, 0]) * (c[:, 1] - a[:, 1]) - (c[:, 0] - a[:, 0]) * (b[:, 1] - a[:, 1])
    low = np.ceil(np.minimum(np.minimum(a, b), c)[:, :2] - 0.5).clip(0, side).astype(int)
    high = np.floor(np.maximum(np.maximum(a, b), c)[:, :2] + 0.5).clip(0, side).astype(int)
    width, height = (high - low).T
    counts = width * height * (area < 0)

    owner = np.repeat(np.arange(len(triangles)), counts)
    down, across = np.divmod(
        np.arange(len(owner)) - (counts.cumsum() - counts)[owner], width[owner]
    )
    column, row = low[owner, 0] + across, low[owner, 1] + down
    a, b, c, area = a[owner], b[owner], c[owner], area[owner]
    dx, dy = column + 0.5 - a[:, 0], row + 0.5 - a[:, 1]
    wb = (dx * (c[:, 1] - a[:, 1]) - dy * (c[:, 0] - a[:, 0])) / area
    wc = (dy * (b[:, 0] - a[:, 0]) - dx * (b[:, 1] - a[:, 1])) / area
    wa = 1 - wb - wc
    inside = np.flatnonzero(np.minimum(np.minimum(wa, wb), wc) >= -1e-9)

    pixel, z = (row * side + column)[inside], (wa * a[:, 2] + wb * b[:, 2] + wc * c[:, 2])[inside]
    depth = np.full(side * side, -np.inf)
    np.maximum.at(depth, pixel, z)
    nearest = z == depth[pixel]
    won = inside[nearest]
    weights = np.column_stack([wa[won], wb[won], wc[won]])
    values = np.zeros((side * side, attributes.shape[1]))
    values[pixel[nearest]] = np.einsum("pk,pkc->pc", weights, attributes[triangles[owner[won]]])
    return values.reshape(side, side, -1), depth.reshape(side, side)


def plain_view(head, pose):
    """What `render_view` must give."""
    side = len(head.photo)
    attributes = head.attributes.copy()
    attributes[:, 2:] *= head.light.shade(head.normals, pose)[:, None]
    points = side * pose.place(head.mesh.vertices)
    values, depth = z_buffer(points, head.mesh.triangles, attributes, side)

    covered = np.isfinite(depth)
    seen = values[covered]
    places = (seen[:, :2] - 0.5).clip(0, side - 1)
    corner = np.minimum(places.astype(int), side - 2)
    (left, top), (x, y) = corner.T, (places - corner).T[..., None]
    above = (1 - x) * head.photo[top, left] + x * head.photo[top, left + 1]
    below = (1 - x) * head.photo[top + 1, left] + x * head.photo[top + 1, left + 1]
    colours = head.backdrop.copy()
    colours[covered] = seen[:, 2:3] * ((1 - y) * above + y * below) + seen[:, 3:]

    around = neighbours(depth)
    on_edge = np.maximum.reduce(around) > np.minimum.reduce(around) + 2 * side * pose.scale
    beside = sum(each[on_edge] for each in neighbours(colours))
    colours[on_edge] = (2 * colours[on_edge] + beside) / 6
    return (colours + 0.5).clip(0, 255).astype(np.uint8)


def neighbours(grid):
    padded = np.pad(grid, [(1, 1), (1, 1), (0, 0)][: grid.ndim], mode="edge")
    return [padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]]
