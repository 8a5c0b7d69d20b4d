import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drive_imitate.models.codes import CodeSpace
from drive_imitate.rollouts.code_text import describe_code, parse_code
from torcs_sim.errors import DriveError


@given(st.lists(st.integers(0, 9), min_size=1, max_size=5).filter(any), st.integers(1, 30), st.integers(0, 99))
def test_codes_are_spread_as_the_prior(shares, count, seed):
    prior = np.float32(shares) / sum(shares)
    drawn = CodeSpace(prior).draw(count, np.random.default_rng(seed)).sum(0)
    assert np.abs(drawn - count * prior).max() <= 1
    assert not drawn[prior == 0].any()


@given(st.integers(0, 4), st.integers(0, 3), st.integers(0, 99))
def test_a_code_reads_back_as_it_is_shown(styles, continuous, seed):
    space = CodeSpace(np.full(styles, 1 / max(1, styles)), continuous)
    for code in (*space.examples(), *space.blends(), *space.draw(3, np.random.default_rng(seed))) if space.size else ():
        assert parse_code(describe_code(code, space).removeprefix("code "), space) == pytest.approx(code, abs=1e-3)


def test_continuous_numbers_come_after_a_colon():
    codes = [parse_code(text, CodeSpace(np.full(2, 0.5), 1)).tolist() for text in ("1", "1,0", "0.5,0.5:-1")]
    assert codes == [[0, 1, 0], [1, 0, 0], [0.5, 0.5, -1]]


@pytest.mark.parametrize("text", ["1.2", "0,0", "nan", ""])
def test_a_continuous_code_that_does_not_fit_is_refused(text):
    with pytest.raises(DriveError, match="1 number from -1 to 1"):
        parse_code(text, CodeSpace(np.zeros(0), 1))
