"""Learn to drive in TORCS by watching. Each command is a function that takes its config dataclass."""

import importlib
from typing import Any

_HOMES = {
    "RecordConfig": "recorder.config",
    "record_demos": "recorder.record",
    "record_policy": "recorder.record",
    "read_episode": "recorder.episode_file",
    "InspectConfig": "drive_imitate.config",
    "inspect": "drive_imitate.inspection",
    "EditConfig": "recorder.config",
    "edit": "recorder.edit",
    "ExtractConfig": "feature_cache.config",
    "extract_features": "feature_cache.extract",
    "TrainConfig": "drive_imitate.config",
    "train_driver": "drive_imitate.train",
    "ReplayConfig": "drive_imitate.config",
    "replay_laps": "drive_imitate.replay",
    "EvaluateConfig": "drive_imitate.config",
    "evaluate": "drive_imitate.scoring.evaluation",
    "LabelConfig": "drive_imitate.config",
    "label": "drive_imitate.scoring.labelling",
    "SweepConfig": "drive_imitate.config",
    "sweep": "drive_imitate.scoring.sweeps",
    "CompareConfig": "drive_imitate.config",
    "compare": "drive_imitate.scoring.comparison",
    "ImportConfig": "recorder.config",
    "import_demos": "recorder.importing.command",
    "ExportConfig": "drive_imitate.config",
    "export": "drive_imitate.exporting",
    "ServeScrConfig": "recorder.config",
    "serve_scr": "recorder.serve",
    "load": "drive_imitate.pilot",
    "DemoConfig": "drive_imitate.config",
    "demo": "drive_imitate.showcase",
    "DoctorConfig": "drive_imitate.config",
    "doctor": "drive_imitate.checkup",
    **dict.fromkeys(("add_task", "add_driver", "add_backbone", "add_reward", "add_critic"), "drive_imitate.extending"),
    "Task": "torcs_sim.tasks",
    "Start": "torcs_sim.engine.protocol",
    "Critic": "drive_imitate.models.critic",
    "DriveError": "torcs_sim.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` and the recorder do not wait for torch."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
