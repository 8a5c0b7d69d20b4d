"""A policy as those who drive with it need it. Without a camera that takes no torch, and a tenth of the time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from drive_imitate.models.codes import CodeSpace


class Actor(NamedTuple):
    act: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]  # as `Policy.act`
    std: np.ndarray  # of its noise
    codes: CodeSpace

    def with_noise(self, std: np.ndarray) -> Actor:
        return self._replace(std=np.asarray(std, np.float32))
