"""Show what the adversarial stage learns by itself, from the camera.

A clone is spoiled on purpose, and then refined with no cloning term and no reward augmentation: once with the
critic, and once with a constant in its place. Run as `python -m tools.spoiled_clone`.
"""

import argparse
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import torch

from drive_imitate import EvaluateConfig, Stage, TrainConfig, add_algorithm, evaluate, read_episode, train_driver
from drive_imitate.recipes import NO_AUGMENTATION
from drive_imitate.runs.folders import new_run_folder
from recorder.console import show_table
from recorder.folder import episodes_in
from tools.experiment import FEATURES, RESULTS, remembered, scripted_demos

NO_HELP = {**NO_AUGMENTATION, "cloning_weight": 0.0}
STARTS, MENDED = 15, {"algo": "mended", "env_steps": 30_000}
ARMS = {
    "spoiled clone": {"algo": "spoiled"},
    "wgan critic": MENDED,
    "constant critic": {**MENDED, "critic": "constant"},
}
LESS_ACCELERATOR = 0.12


class Spoil(Stage):
    """Make the clone blind to the code, so that it has no line of its own, and too light on the accelerator."""

    @torch.no_grad()
    def begin(self) -> None:
        policy = self.training.policy
        policy.code_weights[:] = policy.code_weights.mean(1, keepdim=True)
        policy.output.bias[1] -= LESS_ACCELERATOR / policy.action_scale[1]


add_algorithm("spoiled", ["discover", "clone", Spoil])
add_algorithm("mended", ["discover", "clone", Spoil, "imitate"], **NO_HELP)


def train_spoiled(demos: Path, **settings) -> list[dict]:
    """A report for each code, with the iteration that was kept."""
    folder = new_run_folder(None, demos.name, RESULTS / "runs")
    run = train_driver(TrainConfig((demos,), out=folder, cache=FEATURES, **settings))
    reports = evaluate(EvaluateConfig(folder, episodes=STARTS))
    return [{**asdict(report), "kept": run.provenance["kept_iteration"]} for report in reports]


def row(name: str, seed: object, reports: list[dict]) -> dict[str, str]:
    """A table's row, with the codes in the order of their styles."""
    reports = sorted(reports, key=lambda report: report["style"])
    forms = {"style": "", "holds_style": ".0%", "success": ".0%", "offset_m": "+.1f", "speed_mps": ".1f"}
    cells = {key: " / ".join(f"{each[key]:{form}}" for each in reports if key in each) for key, form in forms.items()}
    return {"policy": name, "seed": str(seed), **cells, "kept": str(reports[0].get("kept", ""))}


def demonstrator(demos: Path) -> list[dict]:
    episodes = [read_episode(path, ["telemetry"]) for path in episodes_in(demos)]
    reports = []
    for style in ("inside", "outside"):
        paths = [each.telemetry for each in episodes if each.style == style]
        offset_m = np.mean([np.array_split(path["offset_m"], 2)[1] for path in paths])
        reports.append(
            {"style": style, "offset_m": offset_m, "speed_mps": np.mean([path["speed_mps"] for path in paths])}
        )
    return reports


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    demos = scripted_demos("turn")
    rows = [row("demonstrator", "", demonstrator(demos))]
    for seed in range(parser.parse_args().seeds):
        for arm, settings in ARMS.items():
            work = partial(train_spoiled, demos, seed=seed, **settings)
            rows.append(row(arm, seed, remembered(f"spoiled-clone/{arm.split()[0]}-{seed}", work)))
    show_table(rows)


if __name__ == "__main__":
    main()
