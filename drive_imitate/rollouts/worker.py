"""One environment, which runs jobs. A thread, a process and a Ray task hold the same worker."""

from typing import TYPE_CHECKING, Any, Protocol

from drive_imitate.env_spec import EnvSpec
from drive_imitate.rollouts.driver import Eyes, on_one_core

if TYPE_CHECKING:
    from feature_cache.encoder import Encoder


class Job[Result](Protocol):
    """One episode. Nothing else bears on its result, least of all the worker that drives it."""

    def run(self, env: Any, eyes: Eyes) -> Result: ...


class Worker:
    """`observe` overrides what the environment gives."""

    def __init__(self, spec: EnvSpec, observe: str | None, encoder: Encoder | None) -> None:
        self._env, self._eyes = spec.make_env(observe), Eyes(spec, encoder)

    @on_one_core()
    def drive[Result](self, job: Job[Result]) -> Result:
        return job.run(self._env, self._eyes)

    def close(self) -> None:
        self._env.close()
