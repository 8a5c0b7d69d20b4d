"""drive-imitate inspect."""

import json
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drive_imitate.config import InspectConfig
from drive_imitate.reporting.pages import render_page
from drive_imitate.reporting.plots import is_path, plot_histograms, plot_paths, to_png
from recorder.console import count, say, show_table, with_progress
from recorder.episode import Episode, stretches
from recorder.episode_file import read_episode
from recorder.files import require_writable, write_whole
from recorder.folder import find_episodes, newest_folder
from recorder.mp4 import to_clip
from recorder.workers import default_workers
from torcs_sim.errors import DriveError

BLANK_SPREAD = 2.0  # a standard deviation, in levels of each colour
IDLE_MPS, IDLE_S = 1.0, 2.0
PAGE_MARK = b"<!doctype html><!-- drive-imitate inspect -->"


@dataclass(frozen=True)
class Finding:
    """One episode, in summary."""

    file: str
    problems: list[str] = field(default_factory=list)
    mode: str | None = None
    driver: str | None = None
    steps: int = 0
    seconds: float = 0.0
    outcome: str = "unreadable"
    style: str | None = None
    corrected_steps: int = 0


class _Look(NamedTuple):
    finding: Finding
    episode: Episode | None = None  # without its frames
    clip: bytes | None = None


def inspect(config: InspectConfig) -> list[Finding]:
    """Summarise demonstrations, point out what looks wrong, and write a page on which to watch them."""
    paths = find_episodes(config.demos or [newest_folder()])
    page = config.out or Path(f"inspect-{paths[0].resolve().parent.name}.html")
    if page.exists() and not page.read_bytes().startswith(PAGE_MARK):
        raise DriveError(f"{page} exists, and is not an earlier page of this command: choose another --out")
    require_writable(page.parent)
    say(f"Inspecting {count(len(paths), 'episode')} in {', '.join(sorted({str(path.parent) for path in paths}))}")
    with ThreadPoolExecutor(default_workers()) as threads:
        looks = list(with_progress(threads.map(_look_at, paths), "Reading", len(paths)))
    findings = [look.finding for look in looks]
    if not any(look.episode for look in looks):
        raise DriveError(findings[0].problems[0])

    summary = _summarise(findings)
    write_whole(page, PAGE_MARK + _render(summary, looks).encode())
    if config.json:
        print(json.dumps({"summary": summary, "episodes": [asdict(each) for each in findings]}, indent=2))
    else:
        print(*(f"{name}: {value}" for name, value in summary.items()), sep="\n")
        if flagged := [each for each in findings if each.problems]:
            show_table([{"episode": each.file, "problems": "; ".join(each.problems)} for each in flagged])
    say(f"Wrote {page}\nNext: drive-imitate edit {paths[0].parent} --drop NUMBER, or train-driver {paths[0].parent}")
    return findings


def find_problems(episode: Episode) -> list[str]:
    def spans(steps: np.ndarray, min_s: float = 0) -> str:
        seconds = [(first * episode.dt_s, end * episode.dt_s) for first, end in stretches(steps)]
        return ", ".join(f"{first:.1f} to {end:.1f} s" for first, end in seconds if end - first >= min_s)

    problems = []
    frames, speeds_mps = episode.frames, episode.telemetry.get("speed_mps")
    if frames is not None and (blank := spans(frames[:, ::4, ::4].std((1, 2)).max(1) < BLANK_SPREAD)):
        problems.append(f"blank frames from {blank}")
    if speeds_mps is not None and (idle := spans(np.abs(speeds_mps) < IDLE_MPS, IDLE_S)):
        problems.append(f"idle from {idle}")
    if episode.terminated:
        problems.append(f"{episode.outcome.replace('_', ' ')} at {episode.steps * episode.dt_s:.1f} s")
    return problems


def _look_at(path: Path) -> _Look:
    try:
        episode = read_episode(path)
    except DriveError as error:
        return _Look(Finding(str(path), [str(error)]))
    corrected = 0 if episode.corrected is None else int(episode.corrected.sum())
    seconds = round(episode.steps * episode.dt_s, 3)
    finding = Finding(
        str(path),
        find_problems(episode),
        episode.mode,
        episode.driver,
        episode.steps,
        seconds,
        episode.outcome,
        episode.style,
        corrected,
    )
    if episode.frames is None:
        return _Look(finding, episode)
    return _Look(finding, replace(episode, frames=None), to_clip(episode.frames, episode.dt_s))


def _summarise(findings: list[Finding]) -> dict[str, str]:
    def tally(name: str) -> str:
        counts = Counter(getattr(each, name) or "none" for each in findings)
        return ", ".join(f"{number} {value}" for value, number in counts.most_common())

    steps, minutes = sum(each.steps for each in findings), sum(each.seconds for each in findings) / 60
    return {
        "episodes": f"{len(findings)} ({steps:,} steps, {minutes:.1f} minutes)",
        **{f"{name}s": tally(name) for name in ("mode", "driver", "style", "outcome")},
        "with problems": str(sum(bool(each.problems) for each in findings)),
    }


def _render(summary: dict[str, str], looks: list[_Look]) -> str:
    paths, actions = defaultdict(list), defaultdict(list)
    for episode in filter(None, (look.episode for look in looks)):
        if is_path(episode.telemetry):
            paths[episode.style or episode.outcome].append(episode.telemetry)
        for name in episode.actions.units if episode.actions else ():
            actions[name].append(episode.select("actions", [name]))
    figures = {}
    if paths:
        figures["Paths"] = plot_paths(dict(sorted(paths.items())))
    if actions:
        figures["Actions"] = plot_histograms({name: np.concatenate(values) for name, values in actions.items()})
    pictures = {title: to_png(figure) for title, figure in figures.items()}
    return render_page("inspect.html", summary=summary, pictures=pictures, looks=looks)
