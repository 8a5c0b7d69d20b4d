"""The vector form of the environments, made by `gymnasium.make_vec`."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import SyncVectorEnv

from torcs_sim.env import TorcsEnv


class _Begun(gymnasium.Wrapper):
    """An environment whose next step is already under way in a thread."""

    pending: Future[Any]

    def step(self, action: np.ndarray) -> Any:
        return self.pending.result()


class TorcsVectorEnv(SyncVectorEnv):
    """`num_envs` games that step at the same time, each in its own process. One that ends resets at the next step."""

    def __init__(self, num_envs: int = 1, **settings: Any) -> None:
        self._threads = ThreadPoolExecutor(num_envs)
        self._games = list(self._threads.map(lambda _: _Begun(TorcsEnv(**settings)), range(num_envs)))
        games = iter(self._games)
        super().__init__([games.__next__] * num_envs)

    def step(self, actions: np.ndarray) -> Any:
        for game, action, ended in zip(self._games, actions, self._autoreset_envs, strict=True):
            if not ended:
                game.pending = self._threads.submit(game.env.step, action)
        return super().step(actions)

    def close_extras(self, **kwargs: Any) -> None:
        self._threads.shutdown()
        super().close_extras(**kwargs)
