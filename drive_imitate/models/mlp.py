"""A policy without a camera, in NumPy alone."""

import itertools
from collections.abc import Mapping

import numpy as np

VECTOR_LIMIT = 6.0  # in standard deviations; a number that was steady in the demonstrations cannot swamp the rest
_LIMIT, _HALF = np.float32(VECTOR_LIMIT), np.float32(0.5)


class Mlp:
    """From a policy's weights, by their names in its file."""

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self._weights, self._is_silu = weights, "silu" in weights
        deeper = itertools.takewhile(lambda name: f"{name}.bias" in weights, map("deeper.{}".format, itertools.count()))
        names = "from_rest", "hidden", *deeper, "output"
        self._first, *self._layers = ((weights[f"{name}.weight"], weights[f"{name}.bias"]) for name in names)

    def __call__(self, features: object, vector: np.ndarray, code: np.ndarray) -> np.ndarray:
        """The mean action."""
        weights = self._weights
        standard = np.minimum(np.maximum((vector - weights["vector_mean"]) * weights["vector_gain"], -_LIMIT), _LIMIT)
        values = self._first[0].dot(np.concatenate([standard, code], dtype=np.float32)) + self._first[1]
        if "phase_gain" in weights:
            phases = vector.dot(weights["phase_gain"])
            values += weights["from_waves.weight"].dot(np.concatenate([np.sin(phases), np.cos(phases)]))
        for weight, bias in self._layers:
            # SiLU by way of tanh, which cannot overflow.
            active = (half := values * _HALF) + half * np.tanh(half) if self._is_silu else np.tanh(values)
            values = weight.dot(active) + bias
        return weights["action_mean"] + weights["action_scale"] * values
