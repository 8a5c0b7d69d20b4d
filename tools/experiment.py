"""What the experiments share: their demonstrations, and results that are saved as they come."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from drive_imitate import EvaluateConfig, RecordConfig, TrainConfig, evaluate, record_demos, train_driver
from drive_imitate.learning.policy import Policy
from drive_imitate.run import new_run_folder
from recorder.files import write_whole
from recorder.folder import episodes_in

RESULTS = Path("results")
FEATURES = RESULTS / "features"
EPISODES, RECORDING_SEED = 80, 0


def scripted_demos(mode: str, driver: str = "scripted") -> Path:
    folder = RESULTS / "demos" / (mode if driver == "scripted" else f"{mode}-{driver}")
    if missing := EPISODES - len(episodes_in(folder)):
        record_demos(RecordConfig(mode, driver, missing, seed=RECORDING_SEED, out=folder))
    return folder


def remembered(name: str, work: Callable[[], Any]) -> Any:
    """The result of `work`, which is done only if results/NAME.json is not there yet."""
    path = RESULTS / f"{name}.json"
    if not path.exists():
        write_whole(path, json.dumps(work(), indent=2).encode())
    return json.loads(path.read_bytes())


def train_and_evaluate(
    demos: Path, starts: int, after_cloning: Callable[[Policy], None] | None = None, **settings: Any
) -> list[dict]:
    """A report for each code, with the iteration that was kept."""
    folder = new_run_folder(None, demos.name, RESULTS / "runs")
    run = train_driver(TrainConfig((demos,), out=folder, cache=FEATURES, **settings), after_cloning)
    reports = evaluate(EvaluateConfig(folder, episodes=starts))
    return [{**asdict(report), "kept": run.provenance["kept_iteration"]} for report in reports]


def row(name: str, seed: object, reports: list[dict]) -> dict[str, str]:
    """A table's row, with the codes in the order of their styles."""
    reports = sorted(reports, key=lambda report: report["style"])
    formats = {
        "style": "{}",
        "holds_style": "{:.0%}",
        "success": "{:.0%}",
        "offset_m": "{:+.1f}",
        "speed_mps": "{:.1f}",
    }
    cells = {
        key: " / ".join(form.format(each[key]) for each in reports if key in each) for key, form in formats.items()
    }
    return {"policy": name, "seed": str(seed), **cells, "kept": str(reports[0].get("kept", ""))}
