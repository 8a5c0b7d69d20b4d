"""drive-imitate evaluate."""

import json
from dataclasses import asdict

from drive_imitate.config import EvaluateConfig
from drive_imitate.evaluation.accuracy import Accuracy
from drive_imitate.evaluation.driving import CodeReport, Grading
from drive_imitate.evaluation.intervals import Estimate
from drive_imitate.evaluation.measuring import Evaluation, measure
from drive_imitate.runs.run import Run
from recorder.console import count, say, show_table
from recorder.files import require_new, write_whole
from torcs_sim.errors import DriveError


def evaluate(config: EvaluateConfig) -> Evaluation:
    """Measure a run, and print the result."""
    run = Run.open(config.run)
    if config.plot and not run.spec.has_paths:
        raise DriveError(f"{run.spec.mode} has no paths to draw: leave --plot out")
    if config.plot:
        require_new(config.plot, ".png")
    evaluation, paths = measure(run, config)
    if config.plot:
        from drive_imitate.reporting.plots import plot_paths, to_png  # matplotlib is slow to import

        write_whole(config.plot, to_png(plot_paths(paths, run.spec.on_track(config.track).road())))
        say(f"Wrote {config.plot}")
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
