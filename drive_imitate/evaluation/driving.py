"""How each code drives."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import spearmanr

from drive_imitate.driving.profiles import LINE, LapStyles
from drive_imitate.driving.state import ALONG, OFFSET, SIZE, SPEED, TRACK
from drive_imitate.env_spec import EnvSpec
from drive_imitate.evaluation.describing import Telemetry, describe_paths, line_m, radius_m
from drive_imitate.evaluation.intervals import mean_interval, share_interval
from drive_imitate.rollouts.code_text import describe_code
from drive_imitate.rollouts.episodes import Result
from drive_imitate.runs.run import Run
from torcs_sim.race import Setup

SUCCESS_SHARE = 0.9  # of the demonstrations' median distance


@dataclass(frozen=True)
class CodeReport:
    """How one code drove."""

    code: int | None  # the style's number
    name: str
    description: str
    episodes: int
    success: float  # the share that reached the step limit, went far enough, and did the task
    style: str | None  # the one that it is matched to
    holds_style: float | None  # the share driven in that style
    distance_m: float | None  # these two are None in other people's environments
    speed_mps: float | None
    offset_m: float | None  # left of the middle, in the second half of an episode
    radius_m: float | None  # in circles
    path_gap_m: float | None  # sideways from the nearest demonstration, in turn and pass
    endings: dict[str, int]
    intervals: dict[str, tuple[float | None, float | None]]  # 95%, of success, holds_style, distance_m and reward
    reward: float  # the environment's own, over an episode
    overtaken: float | None  # cars in an episode
    lap_time_s: float | None
    style_lap_time_s: float | None = None  # the median of its style's demonstrated laps
    line_gaps_m: list[float] | None = None  # on laps, from each style's line, as a root mean square


@dataclass(frozen=True)
class Grading:
    """What one continuous number does: its rank correlations, over starts that each get another value."""

    number: int
    with_line: float | None
    with_speed: float | None


def report_codes(
    run: Run,
    spec: EnvSpec,
    drives: Sequence[Sequence[Result]],
    demonstrated: Sequence[Telemetry],
    switches: bool = False,
) -> list[CodeReport]:
    """`drives` has the episodes of each code, with any styles first. A drive that `switches` codes has no style."""
    needed_m = SUCCESS_SHARE * (run.median_distance_m or 0) * spec.steps / run.spec.steps
    needed_m = 0 if spec.laps else needed_m  # the laps are the distance
    space, reports = run.policy.codes, []
    styles = run.codes[: space.discrete].tolist()
    counts = [[sum(each.style == style for each in results) for style in spec.styles] for results in drives]
    matched = match_to_styles(np.array(counts[: space.discrete or None]))
    lines = [path for path in demonstrated if "offset_m" in path and spec.styles]
    for number, results in enumerate(drives):
        code = results[0].rollout.code
        style = spec.styles[matched[number]] if number in matched and not switches else None
        paths, on_road = [each.telemetry for each in results], spec.observe != "state"
        distances_m = [float(path["distance_m"][-1]) if path else 0.0 for path in paths]
        estimates = {
            "success": share_interval(
                [
                    each.rollout.completed and gone_m >= needed_m
                    for each, gone_m in zip(results, distances_m, strict=True)
                ]
            ),
            **({"holds_style": share_interval([each.style == style for each in results])} if style else {}),
            **({"distance_m": mean_interval(distances_m, lowest=min(0, *distances_m))} if spec.has_paths else {}),
            "reward": mean_interval([float(each.rollout.rewards.sum()) for each in results]),
        }
        reports.append(
            CodeReport(
                code=styles.index(code.tolist()) if code.tolist() in styles else None,
                name=describe_code(code, space),
                description=describe_paths(paths, spec.mode),
                episodes=len(results),
                success=estimates["success"].value,
                style=style,
                holds_style=estimates["holds_style"].value if style else None,
                distance_m=estimates["distance_m"].value if spec.has_paths else None,
                speed_mps=_mean([path["speed_mps"].mean() for path in paths if path]),
                offset_m=line_m(paths) if on_road else None,
                radius_m=radius_m(paths) if spec.mode == "circles" else None,
                path_gap_m=float(np.mean([_gap_m(path, lines) for path in paths])) if lines else None,
                endings=dict(Counter(each.rollout.outcome for each in results)),
                intervals={name: (each.low, each.high) for name, each in estimates.items()},
                reward=estimates["reward"].value,
                overtaken=_mean([each.overtaken for each in results if each.overtaken is not None]),
                lap_time_s=_mean([time_s for each in results for time_s in each.lap_times_s]),
            )
        )
    if run.styles and not switches and set(spec.tracks) <= set(run.spec.tracks):
        return [_with_lap_style(run, run.styles, spec, *each) for each in zip(reports, drives, strict=True)]
    return reports


def _with_lap_style(
    run: Run, styles: LapStyles, spec: EnvSpec, report: CodeReport, results: Sequence[Result]
) -> CodeReport:
    """An episode holds its style if it is completed, and nearer to that than to any other in line and pace."""
    profiles = [styles.profile([_states_of(each, run.spec.tracks)]) for each in results]
    gaps_m = [styles.gaps(profile)[:, LINE] for profile in profiles]
    known_m = [each for each in gaps_m if np.isfinite(each).all()]
    report = replace(report, line_gaps_m=np.mean(known_m, 0).tolist() if known_m else None)
    style = report.code if run.policy.code_size else 0
    if style is None:
        return report
    if not spec.laps:  # far enough is by its own style's pace, over the same places
        keeps_up = [not styles.pace_shares(profile)[style] < SUCCESS_SHARE for profile in profiles]
        success = share_interval(
            [each.rollout.completed and does for each, does in zip(results, keeps_up, strict=True)]
        )
        report = replace(
            report, success=success.value, intervals=report.intervals | {"success": (success.low, success.high)}
        )
    if spec.laps == 1 and spec.start == run.spec.start and (median_s := styles.lap_times_s[style, 1]) > 0:
        report = replace(report, style_lap_time_s=float(median_s))
    if len(styles.profiles) == 1:
        return report
    nearest = [styles.distances(profile).argmin() for profile in profiles]
    held = share_interval([each.rollout.completed and own == style for each, own in zip(results, nearest, strict=True)])
    intervals = report.intervals | {"holds_style": (held.low, held.high)}
    return replace(report, style=f"style {style}", holds_style=held.value, intervals=intervals)


def _states_of(result: Result, tracks: Sequence[str]) -> np.ndarray:
    setup, path = Setup.from_json(result.setup), result.telemetry
    states = np.zeros((len(path["distance_m"]), SIZE))
    states[:, TRACK], states[:, ALONG] = tracks.index(setup.track), setup.starts[0].along_m + path["distance_m"]
    states[:, OFFSET], states[:, SPEED] = path["offset_m"], path["speed_mps"]
    return states


def report_grading(number: int, values: np.ndarray, results: Sequence[Result]) -> Grading:
    def correlation(measured: list[float]) -> float | None:
        return float(spearmanr(values, measured).statistic) if len(set(measured)) > 1 else None

    paths = [each.telemetry for each in results]
    lines_m = [line_m([path]) for path in paths if "offset_m" in path]
    return Grading(number, correlation(lines_m), correlation([path["speed_mps"].mean() for path in paths if path]))


def match_to_styles(counts: np.ndarray) -> dict[int, int]:
    """Give each style (a column) to one code (a row), so that as much as possible is in its code's style."""
    return dict(zip(*(each.tolist() for each in linear_sum_assignment(counts, maximize=True)), strict=True))


def _mean(values: Sequence[float]) -> float | None:
    return float(np.mean(values)) if values else None


def _gap_m(path: Telemetry, demonstrated: Sequence[Telemetry]) -> float:
    """The mean, at equal distances from the start."""
    beside_m = [np.interp(path["distance_m"], other["distance_m"], other["offset_m"]) for other in demonstrated]
    return np.abs(np.array(beside_m) - path["offset_m"]).mean(1).min()
