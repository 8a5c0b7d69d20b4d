"""A run's report.html. It shows the demonstrations' telemetry, so nothing flows from here back into training."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from drive_imitate.evaluation.describing import Telemetry, describe_paths
from drive_imitate.models.codes import CodeSpace
from drive_imitate.reporting.pages import render_page
from drive_imitate.reporting.plots import Groups, is_path, plot_curves, plot_paths, plot_stages, to_png
from drive_imitate.rollouts.code_text import describe_code
from drive_imitate.rollouts.collector import Collector
from drive_imitate.rollouts.episodes import EpisodeJob, Result
from drive_imitate.runs.metrics import reward_shares
from drive_imitate.runs.writer import RunWriter
from drive_imitate.training.world import Training, Validation
from recorder.episode_file import read_episode
from recorder.files import write_whole
from recorder.mp4 import to_clip
from recorder.seeds import Purpose

REPORT = "report.html"
STAGES = 4
CLIP_STEPS = 100
TIME_SHARE = 0.02  # of training, for each of redrawing the page and filming the policy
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
    """It watches a run's training, and must then be told to `finish`."""

    def __init__(self, training: Training, writer: RunWriter) -> None:
        self._training, self._plan, self._spec, self._writer = training, training.plan, training.plan.spec, writer
        self._telemetry, self._road = training.plan.episodes.telemetry(), self._spec.road()
        self._stages: dict[int, Groups] = {}
        self._filmed: tuple[int, list[Result]] | None = None  # an iteration, and its example codes and then blends
        first_film_s = math.inf if self._spec.is_exclusive else FIRST_FILM_S
        self._chores = _Throttled(self._film, first_film_s), _Throttled(lambda: self._write(training=True))

    def show(self, iteration: int, validation: Validation | None) -> None:
        if validation:
            codes, paths = zip(*validation.paths, strict=True)
            self._stages[iteration] = self._group(list(map(self._nearest, codes)), paths)
        for chore in self._chores:
            chore()

    def finish(self) -> None:
        self._film()
        self._write(training=False)

    @property
    def _kept(self) -> int:
        return self._writer.description.provenance["kept_iteration"]

    @property
    def _codes(self) -> CodeSpace:
        return self._training.policy.codes

    def _film(self) -> None:
        """Drive each code and some blends of the kept policy, from one validation start."""
        run, plan, spec = self._writer.run, self._plan, replace(self._spec, steps=min(self._spec.steps, CLIP_STEPS))
        if not (run and spec.can_drive and spec.has_paths) or (self._filmed and self._filmed[0] == self._kept):
            return
        with Collector(spec, plan.encoder, plan.workers, observe="both") as collector:
            actor, seed = run.policy.actor(), (Purpose.VALIDATION, plan.hyper.seed, 0, 0)
            jobs = [EpisodeJob(actor, code, seed, extras=["frames"]) for code in [*run.codes, *self._codes.blends()]]
            self._filmed = self._kept, list(collector.run(jobs))

    def _write(self, training: bool) -> None:
        history, figures = self._writer.history, {}
        owners = [None if code is None else self._nearest(code) for code in self._training.world.episode_codes()]
        demonstrated = self._group(owners, self._telemetry)
        stages = {"demonstrations": demonstrated} if any(map(is_path, self._telemetry)) else {}
        stages |= {f"iteration {at}": self._stages[at] for at in self._iterations_to_show()}
        if self._spec.more_tracks:  # one map cannot hold them
            stages = {title: _unmapped(groups) for title, groups in stages.items()}
        if stages and self._spec.has_paths:
            figures["Paths by code"] = plot_stages(stages, self._road)
        if self._filmed:
            paths = {self._name(each.rollout.code): [each.telemetry] for each in self._filmed[1]}
            figures[f"Codes and blends of iteration {self._filmed[0]}, from one start"] = plot_paths(paths, self._road)
        if history:
            figures["Training"] = plot_curves({"": [history]})
        page = render_page(
            REPORT,
            plan=self._plan,
            kept=self._kept,
            training=training,
            cards=[self._card(number, *each, owners) for number, each in enumerate(demonstrated.items())],
            pictures={title: to_png(figure) for title, figure in figures.items()},
            rewards=reward_shares(history),
        )
        write_whole(self._writer.folder / REPORT, page.encode())

    def _iterations_to_show(self) -> list[int]:
        """Spread over the run, with the one that was kept."""
        known, kept = list(self._stages), self._kept
        spread = [known[round(place)] for place in np.linspace(0, len(known) - 1, STAGES)] if known else []
        return sorted({*spread, *({kept} & set(known))})

    def _card(self, number: int, name: str, demonstrated: Sequence[Telemetry], owners: list[int | None]) -> Card:
        spec, filmed = self._spec, self._filmed[1][number] if self._filmed else None
        driven = self._stages.get(self._kept, {}).get(name) or ([filmed.telemetry] if filmed else [])
        frames = filmed.frames if filmed else None
        if demonstrated and not spec.can_drive:
            frames = read_episode(self._plan.episodes.paths[owners.index(number)], ("frames",)).frames
        clip = None if frames is None else to_clip(frames[: CLIP_STEPS + 1], spec.dt_s)
        shown, done = (describe_paths(each, spec.mode) for each in (demonstrated, driven))
        return Card(name, len(demonstrated), shown, done, clip)

    def _group(self, owners: Sequence[int | None], paths: Sequence[Telemetry]) -> Groups:
        return {
            self._name(code): [path for owner, path in zip(owners, paths, strict=True) if owner == number]
            for number, code in enumerate(self._codes.examples())
        }

    def _nearest(self, code: np.ndarray) -> int:
        return int(np.linalg.norm(self._codes.examples() - code, axis=1).argmin())

    def _name(self, code: np.ndarray) -> str:
        return describe_code(code, self._codes)


def _unmapped(groups: Groups) -> Groups:
    return {
        name: [{key: path[key] for key in path if key != "x_m"} for path in paths] for name, paths in groups.items()
    }
