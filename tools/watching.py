"""The experiments behind docs/results.md. Run as `python -m tools.watching [PART ...]`."""

import json
from functools import partial
from pathlib import Path

import numpy as np

from drive_imitate import ImportConfig, RecordConfig, import_demos, record_policy
from drive_imitate.evaluation.stored import EVALUATION
from recorder.console import show_table
from recorder.folder import episodes_in
from tools.experiment import RESULTS, SWEEPS, Experiments, drives_of, recorded, remembered
from tools.hopper_expert import HOPPER, expert
from tools.screen_recording import film
from torcs_sim.any_env import AnyEnv
from torcs_sim.drivers import KeysDriver
from torcs_sim.env import TorcsEnv

SEEDS, STARTS, HOPPER_STARTS = 3, 20, 10
FILMED = {"lap": 10, "turn": 24}  # episodes
METHODS = {"algo": "gaifo"}, {"algo": "bco"}, {"algo": "gaifo", "critic": "constant"}


class Watching(Experiments):
    def hopper(self) -> None:
        self._hopper(10)

    def hopper_one(self) -> None:
        self._hopper(1)

    def sensors(self) -> None:
        """The actions are in these files, and neither algorithm reads them."""
        self._score(
            "watch-sensors", self._demos("lap", "keys"), lap_scale(6), STARTS, observe="sensors", learn_on="observation"
        )

    def sensors_alone(self) -> None:
        self._score(
            "watch-sensors-alone", self._empty_laps(), lap_scale(0), STARTS, observe="sensors", learn_on="observation"
        )

    def lap_video(self) -> None:
        self._score("watch-lap-video", self._video("lap", self._empty_laps()), lap_scale(0), STARTS)

    def turn_video(self) -> None:
        demos = self._video("turn", self._demos("turn"))
        for method in METHODS:
            self._sweep("watch-turn-video", demos, SEEDS, STARTS, latent=2, **method)
        self._compare("watch-turn-video")

    def _hopper(self, episodes: int) -> None:
        self._score(f"hopper-{episodes}", hopper_demos(episodes, actions=False), hopper_scale(), HOPPER_STARTS)
        runs = self._sweep(f"hopper-{episodes}-actions", hopper_demos(episodes), SEEDS, HOPPER_STARTS, algo="gail")
        _show(runs, hopper_scale())

    def _score(self, name: str, demos: Path | list[Path], scale: list[float], starts: int, **settings) -> None:
        _show([run for each in METHODS for run in self._sweep(name, demos, SEEDS, starts, **each, **settings)], scale)

    def _empty_laps(self) -> Path:
        out = RESULTS / "demos/lap-alone"
        return recorded(RecordConfig("lap", "keys", FILMED["lap"], traffic=0, seed=0, out=out, workers=self._workers))

    def _video(self, mode: str, demos: Path) -> Path:
        videos = film(episodes_in(demos)[: FILMED[mode]], RESULTS / "videos" / mode)
        if len(episodes_in(out := RESULTS / "demos" / f"{mode}-video")) < FILMED[mode]:
            import_demos(ImportConfig(videos, out, mode, workers=self._workers))
        return out


def hopper_demos(episodes: int, actions: bool = True) -> list[Path]:
    folder = RESULTS / "demos" / ("hopper" if actions else "hopper-states")
    if (missing := episodes - len(episodes_in(folder))) > 0:
        record_policy(HOPPER, expert(), missing, folder, actions=actions)
    return episodes_in(folder)[:episodes]


def hopper_scale() -> list[float]:
    act = expert()
    return _scale("hopper", partial(AnyEnv, HOPPER), lambda *_: lambda seen: act(seen["state"]))


def lap_scale(traffic: int) -> list[float]:
    return _scale(f"lap-{traffic}", partial(TorcsEnv, traffic=traffic, observe="sensors"), KeysDriver)


def _scale(name: str, make_env, demonstrator) -> list[float]:
    """The returns that score 0 and 1: a random policy's and the demonstrator's."""

    def at_random(env, style, rng):
        return lambda _: rng.uniform(env.action_space.low, env.action_space.high)

    def work() -> list[float]:
        with make_env() as env:
            drives = [drives_of(env, driver, STARTS) for driver in (at_random, demonstrator)]
        return [float(np.mean([sum(driven.rewards) for driven in each])) for each in drives]

    return remembered(f"watching/scale-{name}", work)


def _show(runs: list[Path], scale: list[float]) -> None:
    rows = []
    for run in runs:
        (report,) = json.loads((run / EVALUATION).read_bytes())["codes"]
        kept = json.loads((run / "run.json").read_bytes())["provenance"]["kept_iteration"]
        score = f"{(report['reward'] - scale[0]) / (scale[1] - scale[0]):.2f}"
        rows.append(
            {"run": str(run.relative_to(SWEEPS)), "kept": str(kept), "score": score, "endings": str(report["endings"])}
        )
    show_table(rows)


if __name__ == "__main__":
    Watching.main(__doc__)
