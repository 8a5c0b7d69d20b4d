"""The experiments behind docs/results.md. Run as `python -m tools.laps [PART ...]`; it goes on after a stop."""

import hashlib
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from drive_imitate import RecordConfig
from drive_imitate.evaluation.intervals import Estimate, mean_interval
from drive_imitate.recipes import NO_AUGMENTATION
from drive_imitate.runs.run import POLICY, Run
from recorder.console import show_table
from tools.experiment import RESULTS, SWEEPS, Experiments, drives_of, recorded, remembered
from torcs_sim.drivers import KeysDriver, RobotDriver
from torcs_sim.env import TorcsEnv

STARTS, SEEDS, TABLE_STEPS, SHORT_STEPS = 60, 3, 7_500, 120_000
TAUGHT_TRACKS = "g-track-1", "g-track-3", "e-track-1", "e-track-2", "wheel-2", "brondehach", "street-1", "forza"
UNSEEN_TRACKS = "g-track-2", "wheel-1", "e-track-3"
TRACK_EPISODES, UNSEEN_STARTS = 4, 20
ENDING = "outcome", "completed", "distance_m", "overtaken", "lap_times_s"
TABLE_ROWS = (
    {},
    {"algo": "gail"},
    {"replay": False},
    NO_AUGMENTATION,
    {"critic": "gan"},
    {"critic": "constant"},
)


class Blind(KeysDriver):
    """The demonstrator, if it ignored the other cars."""

    def _free_line_m(self, wanted_m: float) -> float:
        return wanted_m

    def _speed_behind_mps(self, other, line_m: float) -> float:
        return np.inf


DEMONSTRATORS = {"keys": KeysDriver, "bt": partial(RobotDriver, "bt"), "blind": Blind}


def demonstrated(name: str, starts: int = STARTS, **settings) -> list[dict]:
    """How one of those drives each of evaluation's starts."""

    def work() -> list[dict]:
        with TorcsEnv("lap", observe="sensors", **settings) as env:
            drives = drives_of(env, DEMONSTRATORS[name], starts)
        return [{key: each.infos[-1][key] for key in ENDING} for each in drives]

    return remembered("-".join(map(str, [f"laps/{name}", *settings.values()])), work)


class Laps(Experiments):
    def demonstrators(self) -> None:
        rows = []
        for name in DEMONSTRATORS:
            endings = demonstrated(name)
            finished = [each for each in endings if each["completed"]]
            rows.append(
                {
                    "driver": name,
                    "distance (m)": mean_interval([each["distance_m"] for each in endings]).text(".0f"),
                    "when it finishes": f"{np.mean([each['distance_m'] for each in finished] or 0):.0f}",
                    "overtakes": f"{np.mean([each['overtaken'] for each in endings]):.1f}",
                    "endings": str(dict(Counter(each["outcome"] for each in endings))),
                }
            )
        show_table(rows)

    def full(self) -> None:
        self._show(self._default_runs(), "keys")

    def three_laps(self) -> None:
        for run in self._default_runs():
            self._whole_laps(run, STARTS, laps=3)

    def table(self) -> None:
        """The paper's Table 2, learnt on the features themselves. A seed's clone is the same in every row."""
        rows = partial(
            self._sweep, "laps-table", self._demos("lap", "keys"), SEEDS, 0, latent=0, learn_on="observation"
        )
        runs = rows(algo="bc")
        for row in TABLE_ROWS:
            runs += rows(env_steps=TABLE_STEPS, early_stopping=False, **row)
        self._show(runs, "keys")

    def robot(self) -> None:
        demos = self._demos("lap", "robot:bt")
        self._show(self._sweep("laps-bt", demos, SEEDS, 0, latent=0, env_steps=SHORT_STEPS), "bt")

    def tracks(self) -> None:
        lap = partial(RecordConfig, "lap", "keys", TRACK_EPISODES, seed=0, workers=self._workers)
        folders = [recorded(lap(track=track, out=RESULTS / "demos/tracks" / track)) for track in TAUGHT_TRACKS]
        for run in self._sweep("laps-tracks", folders, SEEDS, 0, latent=0):
            for track in UNSEEN_TRACKS:
                self._whole_laps(run, UNSEEN_STARTS, laps=1, track=track)
        for track in UNSEEN_TRACKS:
            endings = demonstrated("keys", UNSEEN_STARTS, laps=1, track=track)
            times_s = [time_s for each in endings for time_s in each["lap_times_s"]]
            print(f"keys on {track}: {len(times_s)} laps, of {np.mean(times_s):.0f} s")

    def _default_runs(self) -> list[Path]:
        return self._sweep("laps", self._demos("lap", "keys"), SEEDS, 0, latent=0)

    def _whole_laps(self, run: Path, starts: int, **settings) -> None:
        report = self._drives(run, starts, **settings)
        keys = "episodes", "success", "distance_m", "speed_mps", "overtaken", "lap_time_s", "endings"
        print(run.name, settings, {key: report[key] for key in keys})

    def _show(self, runs: list[Path], teacher: str) -> None:
        """Each run's distance, as a share of its teacher's from the same starts."""
        rows = []
        for run in runs:
            report, kept = self._drives(run, STARTS), Run.open(run).provenance["kept_iteration"]
            taught_m = np.mean([each["distance_m"] for each in demonstrated(teacher)[: report["episodes"]]])
            share = Estimate(*np.array([report["distance_m"], *report["intervals"]["distance_m"]]) / taught_m)
            words = {"kept": kept, f"÷ {teacher}": share.text(".2f"), "km/h": round(3.6 * report["speed_mps"])}
            rows.append({"run": run.relative_to(SWEEPS), **words, "endings": report["endings"]})
        show_table([{name: str(value) for name, value in row.items()} for row in rows])

    def _drives(self, run: Path, starts: int, **settings) -> dict:
        """Remembered by the policy's weights, so that runs which keep the same clone are driven once."""
        policy, starts = hashlib.sha256((run / POLICY).read_bytes()).hexdigest()[:16], self._starts(starts)
        name = "-".join(map(str, [policy, starts, *settings.values()]))
        (report,) = self._evaluate(f"laps/{name}", run, episodes=starts, **settings)["codes"]
        return report


if __name__ == "__main__":
    Laps.main(__doc__)
