"""What the experiments share: their demonstrations, and results that are saved as they come."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from drive_imitate import RecordConfig, record_demos
from recorder.files import write_whole
from recorder.folder import episodes_in

RESULTS = Path("results")
FEATURES = RESULTS / "features"
EPISODES, RECORDING_SEED = 80, 0


def scripted_demos(mode: str) -> Path:
    folder = RESULTS / "demos" / mode
    if missing := EPISODES - len(episodes_in(folder)):
        record_demos(RecordConfig(mode, "scripted", missing, seed=RECORDING_SEED, out=folder))
    return folder


def remembered(name: str, work: Callable[[], Any]) -> Any:
    """The result of `work`, which is done only if results/NAME.json is not there yet."""
    path = RESULTS / f"{name}.json"
    if not path.exists():
        write_whole(path, json.dumps(work(), indent=2).encode())
    return json.loads(path.read_bytes())
