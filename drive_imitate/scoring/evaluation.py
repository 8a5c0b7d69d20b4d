"""drive-imitate evaluate."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from drive_imitate.codes import parse_code
from drive_imitate.config import EvaluateConfig
from drive_imitate.rollouts.fleet import Fleet
from drive_imitate.rollouts.worker import Result
from drive_imitate.run import Run
from drive_imitate.scenario import NO_FEATURES
from drive_imitate.scoring.accuracy import Accuracy, measure_accuracy
from drive_imitate.scoring.driving import CodeReport, Grading, report_codes, report_grading
from drive_imitate.scoring.intervals import Estimate
from recorder.console import count, say, show_table, with_progress
from recorder.episode_file import read_episode
from recorder.files import require_new, write_whole
from recorder.seeds import Purpose
from torcs_sim.errors import DriveError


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


def evaluate(config: EvaluateConfig) -> Evaluation:
    """Measure a run, and print the result."""
    run = Run.open(config.run)
    evaluation = measure(run, config)
    run.say_unused_codes()
    if config.json:
        print(json.dumps({"run": str(run.folder), **asdict(evaluation)}, indent=2))
        return evaluation
    tables = map(_code_row, evaluation.codes), map(_grading_row, evaluation.continuous), map(_row, evaluation.accuracy)
    for rows in filter(None, map(list, tables)):
        show_table(rows)
    for report in filter(lambda each: each.description, evaluation.codes):
        print(f"{report.name}: {report.description}")
    return evaluation


def measure(run: Run, config: EvaluateConfig, strict: bool = True) -> Evaluation:
    """Measure the posterior's accuracy, and drive every code from the same unseen starts with the mean action.

    If `strict`, an accuracy that was asked for and cannot be measured is an error.
    """
    scenario, space, switch_steps = run.scenario_for(config), run.policy.codes, run.switch_steps_for(config)
    codes = run.codes if config.code is None else np.array([parse_code(config.code, space)])
    if config.plot and not scenario.has_paths:
        raise DriveError(f"{scenario.mode} has no paths to draw: leave --plot out")
    if config.plot:
        require_new(config.plot, ".png")
    say(f"Evaluating {run.folder}: {scenario}; {count(config.episodes, 'start')} for each code")
    required = strict and bool(config.baselines or config.test_demos or not config.episodes)
    if not config.episodes:
        return Evaluation([], [], measure_accuracy(run, config, required))

    values = np.linspace(-1, 1, config.episodes, dtype=np.float32)
    axes = np.eye(space.size, dtype=np.float32)[space.discrete if config.code is None else space.size :]
    batches = [*([code] * config.episodes for code in codes), *(codes[0] + np.outer(values, axis) for axis in axes)]
    with Fleet(scenario, run.recipe_on(config), config.workers, config.ray) as fleet:
        accuracy = measure_accuracy(run, config, required)
        driving = [
            fleet.drive(run.policy, each, Purpose.EVALUATION, config.seed, switch_steps=switch_steps)
            for each in batches
        ]
        drives = [list(map(_without_features, with_progress(each, "Driving", config.episodes))) for each in driving]

    own = [*run.sources.taught, *run.sources.held_out] if scenario.kind == run.scenario.kind else []
    demonstrated = [read_episode(path, ("telemetry",)).telemetry for path in own]
    reports = report_codes(run, scenario, drives[: len(codes)], demonstrated, bool(switch_steps))
    gradings = [report_grading(number, values, each) for number, each in enumerate(drives[len(codes) :])]
    if config.plot:
        from drive_imitate.plots import plot_paths, to_png  # matplotlib is slow to import

        groups = {
            report.name: [each.telemetry for each in results] for report, results in zip(reports, drives, strict=False)
        }
        write_whole(config.plot, to_png(plot_paths(groups, scenario.road())))
        say(f"Wrote {config.plot}")
    return Evaluation(reports, gradings, accuracy)


def _without_features(result: Result) -> Result:
    return result._replace(rollout=replace(result.rollout, features=NO_FEATURES))


def _code_row(report: CodeReport) -> dict[str, str]:
    def estimate(name: str, form: str) -> str:
        return Estimate(getattr(report, name), *report.intervals[name]).text(form)

    return {
        "code": report.name.removeprefix("code "),
        "succeeds": estimate("success", ".0%"),
        "holds its style": f"{report.style} {estimate('holds_style', '.0%')}" if report.style else "-",
        **(
            {"return": estimate("reward", ".0f")}
            if report.distance_m is None
            else {"distance (m)": estimate("distance_m", ".0f")}
        ),
        **({"overtakes": f"{report.overtaken:.1f}"} if report.overtaken else {}),
        **({"lap time (s)": f"{report.lap_time_s:.2f}"} if report.lap_time_s else {}),
        **({"its style's (s)": f"{report.style_lap_time_s:.2f}"} if report.style_lap_time_s else {}),
        **(
            {"from each style's line (m)": ", ".join(f"{gap_m:.1f}" for gap_m in report.line_gaps_m)}
            if report.line_gaps_m
            else {}
        ),
        "endings": ", ".join(f"{number} {ending}" for ending, number in report.endings.items()),
    }


def _grading_row(grading: Grading) -> dict[str, str]:
    line, speed = ("-" if value is None else f"{value:+.2f}" for value in (grading.with_line, grading.with_speed))
    return {"continuous number": str(grading.number), "rank correlation with the line": line, "with speed": speed}


def _row(accuracy: Accuracy) -> dict[str, str]:
    return {
        f"accuracy on {count(accuracy.episodes, 'episode')}": accuracy.method,
        "sees labels": "yes" if accuracy.supervised else "no",
        "per step": accuracy.per_step.text(".1%") if accuracy.per_step else "-",
        "per episode": accuracy.per_episode.text(".0%"),
    }
