"""The encoder for a GPU, where one pass over many frames costs little more than a pass over one."""

import queue
import threading
from concurrent.futures import Future

import numpy as np
import torch

from feature_cache.recipe import Recipe
from feature_cache.resnet import FrozenResNet
from feature_cache.views import resize


class BatchingEncoder:
    """Frames that workers hand in while the device is busy go through together in its next pass."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._resnet = FrozenResNet(recipe).to(recipe.device)
        self._waiting: queue.SimpleQueue[tuple[np.ndarray, Future[np.ndarray]]] = queue.SimpleQueue()
        self._device_free = threading.Lock()

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        features: Future[np.ndarray] = Future()
        self._waiting.put((resize(frame, self._recipe.resolution), features))
        with self._device_free:
            if not features.done():
                self._encode_waiting()
        return features.result()

    def _encode_waiting(self) -> None:
        pictures, futures = zip(*(self._waiting.get() for _ in range(self._waiting.qsize())), strict=True)
        try:
            maps = self._resnet(torch.from_numpy(np.stack(pictures)).to(self._recipe.device)).contiguous().cpu().numpy()
        except Exception as error:  # every worker in the batch is waiting to hear
            for future in futures:
                future.set_exception(error)
        else:
            for future, features in zip(futures, maps, strict=True):
                future.set_result(features)
