"""drive-imitate evaluate. This, unlike training, may read the styles of what was driven."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from drive_imitate.codes import describe_code
from drive_imitate.config import EvaluateConfig
from drive_imitate.rollouts.fleet import Fleet
from drive_imitate.rollouts.worker import Result
from drive_imitate.run import Run
from drive_imitate.scenario import NO_FEATURES, Scenario
from recorder.console import count, say, show_table, with_progress
from recorder.files import require_new, write_whole
from recorder.seeds import Purpose
from torcs_sim.tasks import TASKS

SUCCESS_SHARE = 0.9  # of the demonstrations' median distance


@dataclass(frozen=True)
class CodeReport:
    """How one code drove."""

    code: int | None
    episodes: int
    success: float  # the share that reached the step limit, went far enough, and did the task
    style: str | None  # the one that it is matched to
    holds_style: float | None  # the share driven in that style
    distance_m: float
    speed_mps: float
    offset_m: float  # left of the middle, in the second half of an episode
    endings: dict[str, int]


def evaluate(config: EvaluateConfig) -> list[CodeReport]:
    """Drive every code from the same unseen starts with the mean action."""
    run = Run.open(config.run)
    scenario = run.scenario_with(config.track, config.steps)
    if config.plot:
        require_new(config.plot, ".png")
    say(f"Evaluating {run.folder} on {scenario.track}: {count(config.episodes, 'start')} for each code")
    with Fleet(scenario, run.recipe_on(config), config.workers, config.ray) as fleet:
        driving = [
            fleet.drive(run.policy, [code] * config.episodes, Purpose.EVALUATION, config.seed) for code in run.codes
        ]
        drives = [
            [_without_features(result) for result in with_progress(each, "Driving", config.episodes)]
            for each in driving
        ]

    needed_m = SUCCESS_SHARE * (run.median_distance_m or 0) * scenario.steps / run.scenario.steps
    styles = match_styles(drives, TASKS[scenario.mode].styles)
    numbers = range(len(drives)) if len(run.policy.prior) else [None]
    reports = [_report(*each, needed_m) for each in zip(numbers, drives, styles, strict=True)]
    for code in np.flatnonzero(run.policy.prior == 0):
        say(f"Code {code} is unused: no demonstration was sorted into it, so it was never trained")
    if config.json:
        print(json.dumps({"run": str(run.folder), "codes": [asdict(report) for report in reports]}, indent=2))
    else:
        show_table([_row(report) for report in reports])
    if config.plot:
        _plot(config.plot, scenario, [describe_code(code) for code in run.codes], drives)
    return reports


def match_styles(drives: Sequence[Sequence[Result]], styles: Sequence[str]) -> list[str | None]:
    """Give each style to one code, so that as many episodes as possible are in their code's style."""
    counts = np.array([[sum(each.style == style for each in code) for style in styles] for code in drives])
    matched = dict(zip(*linear_sum_assignment(counts, maximize=True), strict=True))
    return [styles[matched[code]] if code in matched else None for code in range(len(drives))]


def _plot(path: Path, scenario: Scenario, labels: Sequence[str], drives: Sequence[Sequence[Result]]) -> None:
    from drive_imitate.plots import plot_paths, to_png  # matplotlib is slow to import

    groups = {label: [each.telemetry for each in results] for label, results in zip(labels, drives, strict=True)}
    with scenario.make_env("sensors") as env:
        write_whole(path, to_png(plot_paths(groups, env.race.track)))
    say(f"Wrote {path}")


def _without_features(result: Result) -> Result:
    return result._replace(rollout=replace(result.rollout, features=NO_FEATURES))


def _report(code: int | None, results: Sequence[Result], style: str | None, needed_m: float) -> CodeReport:
    paths = [each.telemetry for each in results]
    return CodeReport(
        code=code,
        episodes=len(results),
        success=float(np.mean([each.completed and each.telemetry["distance_m"][-1] >= needed_m for each in results])),
        style=style,
        holds_style=float(np.mean([each.style == style for each in results])) if style else None,
        distance_m=float(np.mean([path["distance_m"][-1] for path in paths])),
        speed_mps=float(np.mean([path["speed_mps"].mean() for path in paths])),
        offset_m=float(np.mean([np.array_split(path["offset_m"], 2)[1].mean() for path in paths])),
        endings=dict(Counter(each.rollout.outcome for each in results)),
    )


def _row(report: CodeReport) -> dict[str, str]:
    return {
        "code": "none" if report.code is None else str(report.code),
        "succeeds": f"{report.success:.0%}",
        "holds its style": f"{report.holds_style:.0%} {report.style}" if report.style else "-",
        "distance": f"{report.distance_m:.0f} m",
        "speed": f"{3.6 * report.speed_mps:.0f} km/h",
        "line": f"{abs(report.offset_m):.1f} m {'left' if report.offset_m > 0 else 'right'}",
        "endings": ", ".join(f"{number} {ending}" for ending, number in report.endings.items()),
    }
