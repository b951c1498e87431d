import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from poseface.synthesis.filling import fill_grid


@pytest.mark.parametrize("shape", [(20, 13), (9, 14, 11)])
def test_filling_is_that_of_a_plain_gaussian_filter(shape):
    random = np.random.default_rng(0)
    values, trust = random.random((*shape, 3)), random.random(shape) ** 4
    expected = np.average(values.reshape(-1, 3), axis=0, weights=trust.ravel())
    for reach in (4, 1):
        options = {"sigma": reach, "truncate": 3, "axes": tuple(range(len(shape)))}
        weight = gaussian_filter(trust, **options)[..., None]
        near, doubt = gaussian_filter(values * trust[..., None], **options), 0.03 * weight.max()
        expected = (near + doubt * expected) / (weight + doubt)
    np.testing.assert_allclose(fill_grid(values, trust, (4, 1)), expected, atol=1e-5)
