"""The experiments on people's laps behind docs/results.md. It goes on after a stop.

Run as `python -m tools.people LOGS [PART ...]`, where LOGS is a folder of SCR clients' CSV logs, a lap in each.
"""

import argparse
import contextlib
import csv
import io
import subprocess
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import numpy as np

import drive_imitate as di
from drive_imitate.runs.folders import is_finished
from drive_imitate.runs.run import Run
from recorder.console import show_table
from recorder.files import locked
from tools.benchmark.timing import run_command
from tools.experiment import RESULTS, remembered

HOME = RESULTS / "people"
CODES, STARTS, SWITCH_S = 3, 20, 5
SCATTERED = 0.15  # if the slowest style's laps range over this share of their median, any time among them is right
ACTIONS = "steer", "accel", "brake"
# Each part's demonstrations and options.
PARTS = {
    "sensors": ("all", ""),
    "camera": ("all", "--observe camera"),
    "placeless": ("placeless", ""),
    "watching": ("one-each", ""),
    "clone": ("all", "--algo bc"),
    "constant": ("all", "--critic constant"),
    "switching": ("all", ""),
}


class People:
    def __init__(self, logs: Path, track: str, car: str, workers: int | None) -> None:
        self._logs, self._track, self._car, self._workers = sorted(logs.glob("*.csv")), track, car, workers

    def row(self, part: str, seed: int) -> dict[str, str]:
        run, cost = self._train("sensors" if part == "switching" else part, seed)
        settings = {"laps": 1, "start": "grid", "switch_s": SWITCH_S if part == "switching" else None}
        config = di.EvaluateConfig(run, episodes=STARTS, workers=self._workers, **settings)
        codes = remembered(f"people/{part}-{seed}", lambda: asdict(_quietly(di.evaluate, config)))["codes"]
        finished = {"finished": ", ".join(str(round(STARTS * each["success"])) for each in codes)}
        if part == "switching":
            return {"part": part, "seed": str(seed), **finished}
        gaps_m, errors = [each["line_gaps_m"] for each in codes], self._errors([each["lap_time_s"] for each in codes])
        return {
            "part": part,
            "seed": str(seed),
            **finished,
            "lap times (s)": ", ".join(f"{each['lap_time_s'] or np.nan:.1f}" for each in codes),
            "errors (%)": ", ".join(f"{100 * error:.1f}" for error in errors),
            "holds its style": ", ".join(str(round(STARTS * each["holds_style"])) for each in codes),
            "own line / nearest other (m)": ", ".join(
                f"{gaps[code]:.1f}/{np.delete(gaps, code).min():.1f}" if gaps else "-"
                for code, gaps in enumerate(gaps_m)
            ),
            "cost": "{:.0f} s, {:.1f} GB".format(*cost),
        }

    def _errors(self, times_s: list[float | None]) -> np.ndarray:
        """Against the styles of all the laps, whatever the run learnt from."""
        least_s, median_s, most_s = Run.open(self._train("clone", 0)[0]).styles.lap_times_s.T
        wanted_s, driven_s = median_s.copy(), np.array(times_s, float)
        if most_s[-1] - least_s[-1] > SCATTERED * median_s[-1]:
            wanted_s[-1] = driven_s[-1].clip(least_s[-1], most_s[-1])
        return abs(driven_s / wanted_s - 1)

    def _train(self, part: str, seed: int) -> tuple[Path, list[float]]:
        """Through the command, which fails if no code finishes a lap, as the clone's may not."""
        kind, options = PARTS[part]
        run, workers = HOME / "runs" / f"{part}-{seed}", f"--workers {self._workers}" if self._workers else ""

        def work() -> list[float]:
            words = f"{self._demos(kind)} --latent {CODES} --seed {seed} --out {run} --resume {options} {workers}"
            try:
                return list(run_command(f"train-driver {words}", Path()))
            except subprocess.CalledProcessError:
                if not is_finished(run):
                    raise
                return [np.nan, np.nan]

        return run, remembered(f"people/cost/{part}-{seed}", work)

    def _demos(self, kind: str) -> Path:
        logs, demos = HOME / "logs" / kind, HOME / "demos" / kind
        sources, dropped = {
            "all": lambda: (self._logs, ()),
            "placeless": lambda: (self._logs, ("distFromStart",)),
            "one-each": lambda: (self._median_laps(), ACTIONS),
        }[kind]()
        with locked(logs):  # experiments may run side by side
            if not (done := logs / ".imported").exists():
                for source in sources:
                    _copy_without(source, logs / source.name, dropped)
                di.import_demos(di.ImportConfig(logs, demos, "lap", self._track, self._car, 0))
                done.touch()
        return demos

    def _median_laps(self) -> list[Path]:
        """The log whose time is nearest to each style's."""
        times_s = np.array([np.genfromtxt(log, delimiter=",", names=True)["curLapTime"].max() for log in self._logs])
        medians_s = Run.open(self._train("clone", 0)[0]).styles.lap_times_s[:, 1]
        return [self._logs[abs(times_s - median_s).argmin()] for median_s in medians_s]


def _copy_without(source: Path, target: Path, dropped: tuple[str, ...]) -> None:
    with source.open(newline="") as old, target.open("w", newline="") as new:
        rows = csv.DictReader(old)
        copy = csv.DictWriter(new, [name for name in rows.fieldnames if name not in dropped], extrasaction="ignore")
        copy.writeheader()
        copy.writerows(rows)


def _quietly(work: Callable, config: object) -> object:
    with contextlib.redirect_stdout(io.StringIO()):
        return work(config)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all if none is named")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--track", default="corkscrew")
    parser.add_argument("--car", default="car1-ow1")
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()
    people = People(given.logs, given.track, given.car, given.workers)
    show_table([people.row(part, seed) for part in given.parts or PARTS for seed in given.seeds])
