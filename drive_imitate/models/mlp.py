"""A policy without a camera, in NumPy alone."""

import itertools
from collections.abc import Mapping

import numpy as np

VECTOR_LIMIT = 6.0  # in standard deviations; a number that was steady in the demonstrations cannot swamp the rest


class Mlp:
    """From a policy's weights, by their names in its file."""

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self._weights = weights
        deeper = itertools.takewhile(lambda name: f"{name}.bias" in weights, map("deeper.{}".format, itertools.count()))
        self._layers = [(weights[f"{name}.weight"], weights[f"{name}.bias"]) for name in ("hidden", *deeper, "output")]

    def __call__(self, features: object, vector: np.ndarray, code: np.ndarray) -> np.ndarray:
        """The mean action."""
        weights = self._weights
        standard = np.minimum(
            np.maximum((vector - weights["vector_mean"]) * weights["vector_gain"], -VECTOR_LIMIT), VECTOR_LIMIT
        )
        values = (
            weights["from_rest.weight"] @ np.concatenate([standard, code], dtype=np.float32) + weights["from_rest.bias"]
        )
        if "phase_gain" in weights:
            phases = vector @ weights["phase_gain"]
            values += weights["from_waves.weight"] @ np.concatenate([np.sin(phases), np.cos(phases)])
        for weight, bias in self._layers:
            # SiLU by way of tanh, which cannot overflow.
            active = (half := values / 2) + half * np.tanh(half) if "silu" in weights else np.tanh(values)
            values = weight @ active + bias
        return weights["action_mean"] + weights["action_scale"] * values
