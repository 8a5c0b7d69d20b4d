"""The evaluation that sweep and compare keep in a run's folder. It is known by all that it depends on."""

import contextlib
import hashlib
import json
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from drive_imitate.config import EvaluateConfig
from drive_imitate.data.demonstrations import sha256_of
from drive_imitate.evaluation.measuring import measure
from drive_imitate.runs.description import DESCRIPTION
from drive_imitate.runs.run import Run
from drive_imitate.runs.sealing import read_json, write_json
from recorder.folder import find_episodes

EVALUATION = "evaluation.json"


def stored_evaluation(run: Run, config: EvaluateConfig, as_before: bool = False) -> dict[str, Any]:
    """Made and stored, unless it is there. `as_before` takes the episodes, baselines and test set of any that is."""
    stored = _read(path := run.folder / EVALUATION)
    if as_before and stored:
        config = replace(config, **stored["settings"])
    asked = {
        "episodes": config.episodes,
        "baselines": config.baselines,
        "test_demos": [str(each.resolve()) for each in config.test_demos],
    }
    recipe, files = run.recipe_on(config), [run.folder / DESCRIPTION, *sorted(run.folder.glob("*.safetensors"))]
    inputs = [
        asked,
        sha256_of(files),
        sha256_of(find_episodes(config.test_demos)),
        recipe and recipe.key,
        version("drive-imitate"),
    ]
    if stored.get("inputs_sha256") != (key := hashlib.sha256(json.dumps(inputs).encode()).hexdigest()):
        evaluation, _ = measure(run, config if run.spec.can_drive else replace(config, episodes=0), strict=False)
        write_json(path, {"inputs_sha256": key, "settings": asked, **asdict(evaluation)})
    return _read(path)


def _read(path: Path) -> dict[str, Any]:
    """Nothing, if it is absent or damaged."""
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
        stored, is_sealed = read_json(path)
        return stored if is_sealed else {"settings": dict(stored["settings"])}
    return {}
