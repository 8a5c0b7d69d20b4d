"""A run resumes only as itself."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from drive_imitate.config import TrainConfig
from drive_imitate.runs.description import DESCRIPTION, VERSION, Description, read_description
from drive_imitate.runs.folders import UNFINISHED, is_finished, newest_run
from drive_imitate.runs.migration import chosen_in_v1
from drive_imitate.training.settings_file import ONE_CALLS, as_options, learnt_from, read_settings
from feature_cache.recipe import make_recipe
from recorder.cli import option
from torcs_sim.errors import DriveError

MOVABLE = (*ONE_CALLS, "demos", "cache", "weights")  # what counts of these is their content


def as_begun(config: TrainConfig) -> TrainConfig:
    """With the folder and all the settings of any run that it resumes; or else with `resume` off."""
    if not config.resume:
        return config
    folder = config.out or newest_run(finished=False)
    if not (folder / DESCRIPTION).exists():
        return replace(config, resume=(folder / UNFINISHED).exists())
    run = read_description(folder)
    if run.version < VERSION and not is_finished(folder):
        raise DriveError(
            f"an earlier release stopped {folder}, which drives as it is but cannot go on: "
            f"begin anew with --config {folder}/config.json"
        )
    asked = (read_settings(config.config) if config.config else {}) | config.given
    begun = as_options(run.settings if run.version == VERSION else chosen_in_v1(run.settings))
    _require_same_settings(run, as_options(asked), begun)
    inputs: dict[str, Any] = {
        "demos": tuple(run.sources.in_order()) or begun.get("demos", ()),
        "cache": run.sources.cache,
    }
    inputs |= {"precision": run.encoder["precision"]} if run.encoder and not is_finished(folder) else {}
    movable = {name: value for name, value in asked.items() if name in (*MOVABLE, "env")}
    resumed = replace(TrainConfig(**begun | inputs | movable), out=folder, config=None)
    _require_same_inputs(run, resumed, asked.keys() if is_finished(folder) else MOVABLE)
    return resumed


def _require_same_settings(run: Description, asked: dict, begun: dict) -> None:
    stored = {name: value for name, value in run.settings.items() if not isinstance(value, list)}
    known = {"start": run.spec.start, "observe": run.spec.observe, "env": run.spec.mode} | (run.encoder or {})
    if begun.get("latent") == "auto" and "code_episodes" in run.provenance:
        known["latent"] = len(run.provenance["code_episodes"])
    for name, value in asked.items():
        if name not in MOVABLE and value not in (begun.get(name), stored.get(name), known.get(name)):
            raise DriveError(f"{run.folder} began with another {option(name)}: leave that out, or choose another --out")


def _require_same_inputs(run: Description, config: TrainConfig, named: Collection[str]) -> None:
    if "demos" in named and not learnt_from(run, config.demos):
        raise DriveError(f"{run.folder} began with other demonstrations: name those, or choose another --out")
    if run.encoder and ("weights" in named or "backbone" in named):
        recipe = make_recipe(run.encoder["backbone"], run.encoder["resolution"], config)
        if recipe.weights_sha256 != run.encoder["weights_sha256"]:
            raise DriveError(f"{run.folder} began with other --weights: name those, or choose another --out")
