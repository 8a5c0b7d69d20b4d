"""What the experiments share: their demonstrations, their sweeps, and results that are saved as they come."""

import argparse
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from drive_imitate import (
    CompareConfig,
    EvaluateConfig,
    RecordConfig,
    SweepConfig,
    compare,
    evaluate,
    record_demos,
    sweep,
)
from recorder.files import locked, write_whole
from recorder.folder import episodes_in
from recorder.loop import Drive, drive
from recorder.seeds import Purpose, episode_seeds

RESULTS = Path("results")
FEATURES, SWEEPS = RESULTS / "features", RESULTS / "sweeps"
RECORDINGS = {"demos": (80, 0), "test-demos": (50, 1)}  # episodes and seed; the learner was tuned on seed 100
LAP_EPISODES = 20


class Experiments:
    """Each public method of a subclass is a part that can be run by its name."""

    def __init__(self, workers: int | None, seeds: int | None, first_seed: int, starts: int | None) -> None:
        self._workers, self._most_seeds, self._first_seed, self._most_starts = workers, seeds, first_seed, starts

    @classmethod
    def main(cls, description: str | None) -> None:
        parts = [name for name in vars(cls) if not name.startswith("_")]
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; all if none is named")
        parser.add_argument("--workers", type=int)
        parser.add_argument("--seeds", type=int, help="at most so many")
        parser.add_argument("--first-seed", type=int, default=0, help="to share the seeds out between machines")
        parser.add_argument("--starts", type=int, help="at most so many in an evaluation")
        arguments = vars(parser.parse_args())
        for part in arguments.pop("parts") or parts:
            getattr(cls(**arguments), part)()

    def _demos(self, mode: str, driver: str = "scripted", kind: str = "demos") -> Path:
        return scripted_demos(mode, driver, kind, self._workers)

    def _starts(self, wanted: int) -> int:
        return min(wanted, self._most_starts or wanted)

    def _sweep(self, name: str, demos: Path | Sequence[Path], seeds: int, episodes: int, **settings) -> list[Path]:
        sources, seeds = (
            (demos,) if isinstance(demos, Path) else tuple(demos),
            min(seeds - self._first_seed, self._most_seeds or seeds),
        )
        shared = {"out": SWEEPS / name, "cache": FEATURES, "workers": self._workers, "episodes": self._starts(episodes)}
        return [
            run.folder for run in sweep(SweepConfig(sources, seed=self._first_seed, seeds=seeds, **shared, **settings))
        ]

    def _compare(self, name: str) -> None:
        compare(CompareConfig((SWEEPS / name,), each_seed=True))

    def _evaluate(self, name: str, run: Path, **settings) -> dict:
        config = EvaluateConfig(run, workers=self._workers, **settings)
        return remembered(name, lambda: asdict(evaluate(config)))


def scripted_demos(mode: str, driver: str = "scripted", kind: str = "demos", workers: int | None = None) -> Path:
    name, (episodes, seed) = mode if driver == "scripted" else f"{mode}-{driver.replace(':', '-')}", RECORDINGS[kind]
    episodes = LAP_EPISODES if mode == "lap" else episodes
    return recorded(RecordConfig(mode, driver, episodes, seed=seed, out=RESULTS / kind / name, workers=workers))


def recorded(config: RecordConfig) -> Path:
    """Its folder, once that holds so many episodes."""
    with locked(config.out / "recording"):  # experiments may run side by side
        if missing := config.episodes - len(episodes_in(config.out)):
            record_demos(replace(config, episodes=missing))
    return config.out


def drives_of(env: Any, make_driver: Callable, starts: int) -> list[Drive]:
    """From the starts that `evaluate` gives a policy."""
    seeds = [episode_seeds(Purpose.EVALUATION, 0, 0, index) for index in range(starts)]
    return [drive(env, make_driver(env, None, rng), start) for start, rng in seeds]


def remembered(name: str, work: Callable[[], Any]) -> Any:
    """The result of `work`, which is done only if results/NAME.json is not there yet."""
    path = RESULTS / f"{name}.json"
    if not path.exists():
        write_whole(path, json.dumps(work(), indent=2).encode())
    return json.loads(path.read_bytes())
