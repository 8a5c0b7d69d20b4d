"""The command lines."""

from drive_imitate.config import (
    CompareConfig,
    DemoConfig,
    DoctorConfig,
    EvaluateConfig,
    ExportConfig,
    InspectConfig,
    LabelConfig,
    PlanConfig,
    ReplayConfig,
    SweepConfig,
    TrainConfig,
)
from recorder.cli import run
from recorder.config import EditConfig, ImportConfig, ServeScrConfig


def train_driver() -> None:
    run({TrainConfig: "drive_imitate.commands.train:train_driver"})


def replay_laps() -> None:
    run({ReplayConfig: "drive_imitate.commands.replay:replay_laps"})


def main() -> None:
    run(
        {
            DemoConfig: "drive_imitate.commands.demo:demo",
            DoctorConfig: "drive_imitate.commands.doctor:doctor",
            PlanConfig: "drive_imitate.commands.plan:plan",
            InspectConfig: "drive_imitate.commands.inspect:inspect",
            EditConfig: "recorder.edit:edit",
            EvaluateConfig: "drive_imitate.commands.evaluate:evaluate",
            LabelConfig: "drive_imitate.commands.label:label",
            SweepConfig: "drive_imitate.commands.sweep:sweep",
            CompareConfig: "drive_imitate.commands.compare:compare",
            ImportConfig: "recorder.importing.command:import_demos",
            ExportConfig: "drive_imitate.commands.export:export",
            ServeScrConfig: "recorder.serve:serve_scr",
        },
        description="Learn to drive in TORCS by watching. The main job is record-demos, extract-features, "
        "train-driver and replay-laps.",
    )
