"""Measuring a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from drive_imitate.config import EvaluateConfig
from drive_imitate.data.trajectory import NO_FEATURES
from drive_imitate.evaluation.accuracy import Accuracy, measure_accuracy
from drive_imitate.evaluation.describing import Telemetry
from drive_imitate.evaluation.driving import CodeReport, Grading, report_codes, report_grading
from drive_imitate.rollouts.code_text import parse_code
from drive_imitate.rollouts.collector import Collector
from drive_imitate.rollouts.episodes import Result
from drive_imitate.runs.run import Run
from recorder.console import count, say, with_progress
from recorder.episode_file import read_episode
from recorder.seeds import Purpose


@dataclass(frozen=True)
class Evaluation(Sequence[CodeReport]):
    """As a sequence, it is its `codes`."""

    codes: list[CodeReport]
    continuous: list[Grading]
    accuracy: list[Accuracy]

    def __getitem__(self, index: Any) -> Any:
        return self.codes[index]

    def __len__(self) -> int:
        return len(self.codes)


def measure(
    run: Run, config: EvaluateConfig, strict: bool = True
) -> tuple[Evaluation, Mapping[str, Sequence[Telemetry]]]:
    """Measure the posterior's accuracy, and drive every code from the same unseen starts with the mean action.

    If `strict`, an accuracy that was asked for and cannot be measured is an error. Each code's paths come too.
    """
    spec, space, switch_steps = run.spec_for(config), run.policy.codes, run.switch_steps_for(config)
    codes = run.codes if config.code is None else np.array([parse_code(config.code, space)])
    say(f"Evaluating {run.folder}: {spec}; {count(config.episodes, 'start')} for each code")
    required = strict and bool(config.baselines or config.test_demos or not config.episodes)
    if not config.episodes:
        return Evaluation([], [], measure_accuracy(run, config, required)), {}

    values = np.linspace(-1, 1, config.episodes, dtype=np.float32)
    axes = np.eye(space.size, dtype=np.float32)[space.discrete if config.code is None else space.size :]
    batches = [*([code] * config.episodes for code in codes), *(codes[0] + np.outer(values, axis) for axis in axes)]
    with Collector(spec, run.recipe_on(config), config.workers, config.ray) as collector:
        accuracy = measure_accuracy(run, config, required)
        driving = [
            collector.drive(run.policy.actor(), each, Purpose.EVALUATION, config.seed, switch_steps=switch_steps)
            for each in batches
        ]
        drives = [list(map(_without_features, with_progress(each, "Driving", config.episodes))) for each in driving]

    own = [*run.sources.taught, *run.sources.held_out] if spec.kind == run.spec.kind else []
    demonstrated = [read_episode(path, ("telemetry",)).telemetry for path in own]
    reports = report_codes(run, spec, drives[: len(codes)], demonstrated, bool(switch_steps))
    gradings = [report_grading(number, values, each) for number, each in enumerate(drives[len(codes) :])]
    paths = {
        each.name: [result.telemetry for result in results] for each, results in zip(reports, drives, strict=False)
    }
    return Evaluation(reports, gradings, accuracy), paths


def _without_features(result: Result) -> Result:
    return result._replace(rollout=replace(result.rollout, features=NO_FEATURES))
