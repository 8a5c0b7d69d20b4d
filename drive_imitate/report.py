"""A run's report.html. It shows the demonstrations' telemetry, so nothing flows from here back into training."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drive_imitate.codes import describe_code
from drive_imitate.config import TrainConfig
from drive_imitate.describing import Telemetry, describe_paths
from drive_imitate.metrics import read_metrics, reward_shares
from drive_imitate.pages import render_page
from drive_imitate.plots import Groups, is_path, plot_curves, plot_paths, plot_stages, to_png
from drive_imitate.rollouts.fleet import Fleet
from drive_imitate.rollouts.worker import Result
from drive_imitate.run import Run
from drive_imitate.task_settings import WARY, coach_steps_for
from feature_cache.recipe import Recipe
from recorder.episode_file import read_episode
from recorder.files import write_whole
from recorder.mp4 import to_clip
from recorder.seeds import Purpose
from torcs_sim.track import Track

REPORT = "report.html"
STAGES = 4
CLIP_STEPS = 100
TIME_SHARE = 0.05  # of training, for each of redrawing the page and filming the policy
FIRST_FILM_S = 240  # a shorter run is filmed only at its end


class Card(NamedTuple):
    """One code."""

    name: str
    demonstrations: int
    demonstrated: str
    driven: str
    clip: bytes | None


class _Throttled:
    """Work that is skipped while doing it would take more than its share of the time."""

    def __init__(self, work: Callable[[], None], wait_s: float = 0) -> None:
        self._work, self._due_s = work, time.monotonic() + wait_s

    def __call__(self) -> None:
        if (began_s := time.monotonic()) >= self._due_s:
            self._work()
            self._due_s = began_s + (time.monotonic() - began_s) / TIME_SHARE


class Report:
    """Tell it of each policy that is kept and each validation. `refresh` it at any time after that, then `finish`."""

    run: Run

    def __init__(
        self,
        demonstrations: Sequence[Path],
        telemetry: Sequence[Telemetry],
        road: Track | None,
        recipe: Recipe | None,
        config: TrainConfig,
        films_only_at_end: bool,
    ) -> None:
        self._demonstrations, self._telemetry = demonstrations, telemetry
        self._road, self._recipe, self._config = road, recipe, config
        self._owners: list[int | None] = []  # of each demonstration, among the run's example codes
        self._stages: dict[int, Groups] = {}
        self._filmed: tuple[int, list[Result]] | None = None  # an iteration, and its example codes and then blends
        first_film_s = math.inf if films_only_at_end else FIRST_FILM_S
        self._chores = _Throttled(self._film, first_film_s), _Throttled(lambda: self._write(training=True))

    def keep(self, run: Run, codes: Sequence[np.ndarray | None]) -> None:
        self.run = run
        self._owners = [None if code is None else self._nearest(code) for code in codes]

    def add_stage(self, iteration: int, paths: Sequence[tuple[np.ndarray, Telemetry]]) -> None:
        """Each path comes with its code."""
        self._stages[iteration] = self._group([self._nearest(code) for code, _ in paths], [path for _, path in paths])

    def refresh(self) -> None:
        for chore in self._chores:
            chore()

    def finish(self) -> None:
        self._film()
        self._write(training=False)

    def _film(self) -> None:
        """Drive each code and some blends of the kept policy, from one validation start."""
        run, config, kept = self.run, self._config, self.run.provenance["kept_iteration"]
        if not (run.scenario.can_drive and run.scenario.has_paths) or (self._filmed and self._filmed[0] == kept):
            return
        scenario = replace(run.scenario, steps=min(run.scenario.steps, CLIP_STEPS))
        with Fleet(scenario, self._recipe, config.workers, films=True) as fleet:
            codes = [*run.codes, *run.policy.codes.blends()]
            driving = [fleet.drive(run.policy, [code], Purpose.VALIDATION, config.seed) for code in codes]
            self._filmed = kept, [next(each) for each in driving]

    def _write(self, training: bool) -> None:
        run, config, figures = self.run, self._config, {}
        demonstrated = self._group(self._owners, self._telemetry)
        stages = {"demonstrations": demonstrated} if any(map(is_path, self._telemetry)) else {}
        stages |= {f"iteration {at}": self._stages[at] for at in self._iterations_to_show()}
        if run.scenario.more_tracks:  # one map cannot hold them
            stages = {title: _unmapped(groups) for title, groups in stages.items()}
        if stages and run.scenario.has_paths:
            figures["Paths by code"] = plot_stages(stages, self._road)
        if self._filmed:
            paths = {self._name(each.rollout.code): [each.telemetry] for each in self._filmed[1]}
            figures[f"Codes and blends of iteration {self._filmed[0]}, from one start"] = plot_paths(paths, self._road)
        if history := read_metrics(run.folder):
            figures["Training"] = plot_curves({"": [history]})
        pictures = {title: to_png(figure) for title, figure in figures.items()}
        cards = [self._card(number, *each) for number, each in enumerate(demonstrated.items())]
        page = render_page(
            REPORT,
            run=run,
            config=config,
            training=training,
            cards=cards,
            pictures=pictures,
            rewards=reward_shares(history),
            practice=WARY if coach_steps_for(run.scenario, config) else None,
        )
        write_whole(run.folder / REPORT, page.encode())

    def _iterations_to_show(self) -> list[int]:
        """Spread over the run, with the one that was kept."""
        known, kept = list(self._stages), self.run.provenance["kept_iteration"]
        spread = [known[round(place)] for place in np.linspace(0, len(known) - 1, STAGES)] if known else []
        return sorted({*spread, *({kept} & set(known))})

    def _card(self, number: int, name: str, demonstrated: Sequence[Telemetry]) -> Card:
        mode, filmed = self.run.scenario.mode, self._filmed[1][number] if self._filmed else None
        driven = self._stages.get(self.run.provenance["kept_iteration"], {}).get(name)
        driven = driven or ([filmed.telemetry] if filmed else [])
        clip = filmed.clip if filmed else None
        if demonstrated and not self.run.scenario.can_drive:
            episode = read_episode(self._demonstrations[self._owners.index(number)], ("frames",))
            clip = None if episode.frames is None else to_clip(episode.frames[:CLIP_STEPS], episode.dt_s)
        return Card(name, len(demonstrated), describe_paths(demonstrated, mode), describe_paths(driven, mode), clip)

    def _group(self, owners: Sequence[int | None], paths: Sequence[Telemetry]) -> Groups:
        return {
            self._name(code): [path for owner, path in zip(owners, paths, strict=True) if owner == number]
            for number, code in enumerate(self.run.codes)
        }

    def _nearest(self, code: np.ndarray) -> int:
        return int(np.linalg.norm(self.run.codes - code, axis=1).argmin())

    def _name(self, code: np.ndarray) -> str:
        return describe_code(code, self.run.policy.codes)


def _unmapped(groups: Groups) -> Groups:
    return {
        name: [{key: path[key] for key in path if key != "x_m"} for path in paths] for name, paths in groups.items()
    }
