"""Frames to features. The cache and the live policy call the same encoder, one frame at a time."""

import functools
from collections.abc import Callable

import numpy as np
import onnxruntime

from feature_cache.recipe import Recipe
from feature_cache.views import resize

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
    from feature_cache.batching import BatchingEncoder
    from feature_cache.export import export_onnx

    if recipe.device == "cuda":
        return BatchingEncoder(recipe)
    return CpuEncoder(export_onnx(recipe), recipe.resolution)
