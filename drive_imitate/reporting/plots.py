"""Pictures of driven paths, of actions and of training curves."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from drive_imitate.evaluation.describing import Telemetry
from drive_imitate.evaluation.intervals import mean_interval
from torcs_sim.track import Track

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442", "#882255", "#999933")
ALONG = "distance along the track (m)"
CURVES = {
    "distance_m": "distance while exploring (m)",
    "return": "return while exploring",
    "inverse_loss": "inverse model's loss",
    "student_loss": "student's loss",
    "critic_loss": "critic's loss",
    "posterior_loss": "posterior's loss",
    "validation_score": "validation score",
}

Groups = Mapping[str, Sequence[Telemetry]]  # paths by label; the order picks the colours
History = Sequence[Mapping[str, float]]  # a run's metrics


def is_path(telemetry: Telemetry) -> bool:
    return _has(telemetry, "x_m", "y_m") or _has(telemetry, "distance_m", "offset_m")


def plot_paths(groups: Groups, track: Track | None = None) -> Figure:
    """Each group's paths in one colour: from above, and if they are on a road, across it and in speed."""
    on_road = _any_has(groups, "offset_m")
    figure = Figure(figsize=(11 if on_road else 6, 5), layout="constrained")
    mosaic: Any = [["map", "line"], ["map", "speed"]] if on_road else [["map"]]
    if not _any_has(groups, "x_m"):
        mosaic = [["line"], ["speed"]]
    axes = figure.subplot_mosaic(mosaic, width_ratios=[1, 1.2][: len(mosaic[0])])
    axes[mosaic[0][0]].legend(*_legend(groups))
    if "map" in axes:
        _draw_map(axes["map"], groups, track)
        axes["map"].set(title=track.name if track else "", xlabel="x (m)", ylabel="y (m)")
    if "line" in axes:
        _draw_lines(axes["line"], groups, track)
        _draw(axes["speed"], groups, "distance_m", "speed_mps", 3.6)
        axes["speed"].set(xlabel=ALONG, ylabel="speed (km/h)")
    return figure


def plot_stages(stages: Mapping[str, Groups], track: Track | None) -> Figure:
    """A column for each stage, on the same scales: its paths from above, and if they are on a road, across it."""
    kinds = [(_draw_map, "x_m"), (_draw_lines, "offset_m")]
    rows = [draw for draw, needed in kinds if any(_any_has(groups, needed) for groups in stages.values())]
    figure = Figure(figsize=(11, 0.6 + 2.5 * len(rows)), layout="constrained")
    grid = figure.subplots(len(rows), len(stages), sharex="row", sharey="row", squeeze=False)
    for row, draw in zip(grid, rows, strict=True):
        for axis, groups in zip(row, stages.values(), strict=True):
            draw(axis, groups, track)
        for axis in row[1:]:
            axis.set(ylabel="")
    for axis, title in zip(grid[0], stages, strict=True):
        axis.set_title(title)
    figure.legend(*_legend(max(stages.values(), key=len)), loc="outside lower center", ncols=5, frameon=False)
    if rows[-1] is _draw_lines:
        grid[-1, len(stages) // 2].set(xlabel=ALONG)
    return figure


def plot_curves(groups: Mapping[str, Sequence[History]]) -> Figure:
    """Each group's mean against the iteration, with its 95% interval if it has several runs."""
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    rows = [row for histories in groups.values() for history in histories for row in history]
    curves = {name: title for name, title in CURVES.items() if any(row.get(name) for row in rows)} or CURVES
    for axis, (name, title) in zip(figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True):
        axis.set(title=title, xlabel="iteration")
        axis.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        for number, histories in enumerate(groups.values()):
            runs = [{row["iteration"]: row[name] for row in history if name in row} for history in histories]
            if iterations := sorted(set.intersection(*map(set, runs))):
                means, lows, highs = np.array([mean_interval([run[at] for run in runs]) for at in iterations], float).T
                axis.plot(iterations, means, ".-", color=_colour(number))
                axis.fill_between(iterations, lows, highs, color=_colour(number), alpha=0.15, linewidth=0)
    if len(groups) > 1:
        figure.legend(*_legend(groups), loc="outside lower center", ncols=2, frameon=False)
    return figure


def plot_histograms(columns: Mapping[str, np.ndarray]) -> Figure:
    figure = Figure(figsize=(11, 2.6), layout="constrained")
    for axis, (name, values) in zip(figure.subplots(1, len(columns), squeeze=False)[0], columns.items(), strict=True):
        axis.hist(values, bins=40, color=COLOURS[0])
        axis.set(xlabel=name, ylabel="steps")
    return figure


def to_png(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=100)
    return content.getvalue()


def _draw_map(axis: Axes, groups: Groups, track: Track | None) -> None:
    _draw(axis, groups, "x_m", "y_m")
    axis.margins(0.1)
    axis.set_aspect("equal", adjustable="box" if axis.get_shared_x_axes().get_siblings(axis)[1:] else "datalim")
    for edge_m in (-track.width_m / 2, track.width_m / 2) if track else ():
        assert track
        edge = track.points(np.arange(0, track.length_m + 2, 2), edge_m)
        axis.add_artist(Line2D(edge.real, edge.imag, color="grey", linewidth=1))  # leaves the limits alone


def _draw_lines(axis: Axes, groups: Groups, track: Track | None) -> None:
    _draw(axis, groups, "distance_m", "offset_m")
    axis.set(ylabel="left of the middle (m)")
    for edge_m in (-track.width_m / 2, track.width_m / 2) if track else ():
        axis.axhline(edge_m, color="grey", linewidth=1)


def _draw(axis: Axes, groups: Groups, across: str, up: str, scale: float = 1.0) -> None:
    for number, paths in enumerate(groups.values()):
        look: dict[str, Any] = {"linewidth": 0.8, "alpha": 0.6} if len(paths) > 1 else {}
        for path in paths:
            if _has(path, across, up):
                axis.plot(path[across], scale * path[up], color=_colour(number), **look)


def _legend(groups: Mapping[str, Any]) -> tuple[list[Line2D], list[str]]:
    handles = [Line2D([], [], color=_colour(number), linewidth=3) for number in range(len(groups))]
    return handles, [label.replace("$", r"\$") for label in groups]


def _colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def _has(path: Telemetry, *names: str) -> bool:
    return all(name in path for name in names)


def _any_has(groups: Groups, name: str) -> bool:
    return any(name in path for paths in groups.values() for path in paths)
