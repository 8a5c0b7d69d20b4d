import numpy as np
import pytest

from drive_imitate.algorithms.discovery import count_styles, sort_into_styles, style_directions
from tests.drive_imitate.support import hyper_with


@pytest.mark.parametrize("sizes", [(12, 12), (20, 5), (10, 8, 6)])
def test_discovery_finds_a_small_lasting_difference_among_large_passing_ones(sizes):
    rng, styles = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    episodes = [rng.normal(size=(50, 12)) * [0.3, *[8] * 11] + np.eye(12)[0] * 2 * style for style in styles]
    for each in episodes:
        each[0, 0] = 0  # a start never gives the style away
    places = np.array([each.mean(0) for each in episodes]) @ style_directions(episodes, hyper := hyper_with())
    found = sort_into_styles(places, np.ones(len(styles), bool), len(sizes), hyper)
    assert len(set(zip(styles, found, strict=True))) == len(set(found)) == len(sizes)
    assert np.bincount(found).tolist() == list(sizes)
    assert count_styles(places, hyper) == len(sizes)
