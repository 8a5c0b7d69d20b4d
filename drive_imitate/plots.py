"""Pictures of driven paths and of actions."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from torcs_sim.track import Track

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442", "#882255", "#999933")

Telemetry = Mapping[str, np.ndarray]


def plot_paths(groups: Mapping[str, Sequence[Telemetry]], track: Track | None = None) -> Figure:
    """Each group's paths in one colour: from above, across the road, and in speed."""
    figure = Figure(figsize=(11, 5), layout="constrained")
    axes = figure.subplot_mosaic([["map", "line"], ["map", "speed"]], width_ratios=[1, 1.2])
    for number, (label, paths) in enumerate(groups.items()):
        for index, path in enumerate(paths):
            look: dict[str, Any] = {"color": COLOURS[number % len(COLOURS)], "linewidth": 0.8, "alpha": 0.6}
            axes["map"].plot(path["x_m"], path["y_m"], label=None if index else label.replace("$", r"\$"), **look)
            axes["line"].plot(path["distance_m"], path["offset_m"], **look)
            axes["speed"].plot(path["distance_m"], 3.6 * path["speed_mps"], **look)
    axes["map"].margins(0.1)
    axes["map"].set(xlabel="x (m)", ylabel="y (m)")
    axes["map"].set_aspect("equal", adjustable="datalim")
    axes["line"].set(ylabel="left of the middle (m)")
    axes["speed"].set(xlabel="distance along the track (m)", ylabel="speed (km/h)")
    for handle in axes["map"].legend().legend_handles:
        assert handle
        handle.set(alpha=1, linewidth=3)
    if track:
        axes["map"].set_title(track.name)
        for edge_m in (-track.width_m / 2, track.width_m / 2):
            edge = track.points(np.arange(0, track.length_m + 2, 2), edge_m)
            axes["map"].add_artist(Line2D(edge.real, edge.imag, color="grey", linewidth=1))  # leaves the limits alone
            axes["line"].axhline(edge_m, color="grey", linewidth=1)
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
