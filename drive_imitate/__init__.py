"""Learn to drive in TORCS by watching. Each command is a function that takes its config dataclass."""

import importlib
from typing import Any

_HOMES = {
    "RecordConfig": "recorder.config",
    "record_demos": "recorder.record",
    "record_policy": "recorder.record",
    "read_episode": "recorder.episode_file",
    "InspectConfig": "drive_imitate.config",
    "inspect": "drive_imitate.commands.inspect",
    "EditConfig": "recorder.config",
    "edit": "recorder.edit",
    "ExtractConfig": "feature_cache.config",
    "extract_features": "feature_cache.extract",
    "TrainConfig": "drive_imitate.config",
    "train_driver": "drive_imitate.commands.train",
    "PlanConfig": "drive_imitate.config",
    "plan": "drive_imitate.commands.plan",
    "ReplayConfig": "drive_imitate.config",
    "replay_laps": "drive_imitate.commands.replay",
    "EvaluateConfig": "drive_imitate.config",
    "evaluate": "drive_imitate.commands.evaluate",
    "LabelConfig": "drive_imitate.config",
    "label": "drive_imitate.commands.label",
    "SweepConfig": "drive_imitate.config",
    "sweep": "drive_imitate.commands.sweep",
    "CompareConfig": "drive_imitate.config",
    "compare": "drive_imitate.commands.compare",
    "ImportConfig": "recorder.config",
    "import_demos": "recorder.importing.command",
    "ExportConfig": "drive_imitate.config",
    "export": "drive_imitate.commands.export",
    "ServeScrConfig": "recorder.config",
    "serve_scr": "recorder.serve",
    "load": "drive_imitate.pilot",
    "DemoConfig": "drive_imitate.config",
    "demo": "drive_imitate.commands.demo",
    "DoctorConfig": "drive_imitate.config",
    "doctor": "drive_imitate.commands.doctor",
    **dict.fromkeys(
        ("add_task", "add_driver", "add_backbone", "add_reward", "add_critic", "add_algorithm"),
        "drive_imitate.extending",
    ),
    "Task": "torcs_sim.tasks",
    "Start": "torcs_sim.engine.protocol",
    "Critic": "drive_imitate.models.critic",
    "Stage": "drive_imitate.training.stages",
    "DriveError": "torcs_sim.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` and the recorder do not wait for torch."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
