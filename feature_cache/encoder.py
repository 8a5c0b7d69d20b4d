"""Frames to features. The cache and the live policy call the same encoder, one frame at a time."""

import contextlib
import functools
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime

from feature_cache.recipe import Recipe
from feature_cache.views import resize
from recorder.checksums import read_cached, write_cached

Encoder = Callable[[np.ndarray], np.ndarray]  # an RGB frame to float16 (rows, columns, channels); thread-safe


class CpuEncoder:
    """An exported ResNet in onnxruntime. Each call uses one core, so each worker can have its own."""

    def __init__(self, model: bytes, resolution: str) -> None:
        self.model, self.resolution = model, resolution
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        (features,) = self._session.run(None, {"pictures": resize(frame, self.resolution)[None]})
        return features[0]


@functools.cache
def load_encoder(recipe: Recipe) -> Encoder:
    if recipe.device == "cuda":
        from feature_cache.batching import BatchingEncoder

        return BatchingEncoder(recipe)
    return CpuEncoder(_exported(recipe), recipe.resolution)


def _exported(recipe: Recipe) -> bytes:
    """Exporting takes seconds, so each model is kept in the user's cache."""
    path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "drive-imitate", "encoders", recipe.key)
    if model := read_cached(path):
        return model
    from feature_cache.export import export_onnx  # which imports torch

    model = export_onnx(recipe)
    with contextlib.suppress(OSError):  # a cache that cannot be written only costs the next command those seconds
        write_cached(path, model)
    return model
