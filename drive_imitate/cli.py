"""The command lines."""

from drive_imitate.config import (
    CompareConfig,
    DemoConfig,
    DoctorConfig,
    EvaluateConfig,
    ExportConfig,
    InspectConfig,
    LabelConfig,
    ReplayConfig,
    SweepConfig,
    TrainConfig,
)
from recorder.cli import run
from recorder.config import EditConfig, ImportConfig, ServeScrConfig


def train_driver() -> None:
    run({TrainConfig: "drive_imitate.train:train_driver"})


def replay_laps() -> None:
    run({ReplayConfig: "drive_imitate.replay:replay_laps"})


def main() -> None:
    run(
        {
            DemoConfig: "drive_imitate.showcase:demo",
            DoctorConfig: "drive_imitate.checkup:doctor",
            InspectConfig: "drive_imitate.inspection:inspect",
            EditConfig: "recorder.edit:edit",
            EvaluateConfig: "drive_imitate.scoring.evaluation:evaluate",
            LabelConfig: "drive_imitate.scoring.labelling:label",
            SweepConfig: "drive_imitate.scoring.sweeps:sweep",
            CompareConfig: "drive_imitate.scoring.comparison:compare",
            ImportConfig: "recorder.importing.command:import_demos",
            ExportConfig: "drive_imitate.exporting:export",
            ServeScrConfig: "recorder.serve:serve_scr",
        },
        description="Learn to drive in TORCS by watching. The main job is record-demos, extract-features, "
        "train-driver and replay-laps.",
    )
