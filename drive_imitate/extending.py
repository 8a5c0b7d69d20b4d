"""Adding a task, a driver, a backbone, a reward term, a critic or an algorithm. Each lasts as long as the process."""

import copy
import hashlib
from collections.abc import Callable, MutableMapping, Sequence
from typing import Any

import numpy as np
import torch

from drive_imitate.config import TrainConfig
from drive_imitate.data.trajectory import Rollout
from drive_imitate.driving.rewards import ADDED_REWARDS
from drive_imitate.hyperparameters import HYPERPARAMETERS
from drive_imitate.models.critic import CRITICS, Critic
from drive_imitate.models.policy import tensors_to_bytes
from drive_imitate.recipes import ALGORITHMS, RECIPES, when
from drive_imitate.training.stages import STAGES, Stage
from feature_cache.export import to_onnx
from feature_cache.recipe import BACKBONES, INPUT_SIZES, OwnBackbone
from recorder.loop import Driver
from torcs_sim.drivers import DRIVERS
from torcs_sim.env import TorcsEnv
from torcs_sim.errors import DriveError, require_known
from torcs_sim.tasks import TASKS, Task


def add_task(name: str, task: type[Task]) -> None:
    """For `RecordConfig(mode=name)`."""
    _add("task", TASKS, name, task)


def add_driver(name: str, make: Callable[[TorcsEnv, str | None, np.random.Generator], Driver]) -> None:
    """For `RecordConfig(driver=name)`. `make` gets the style to drive, and returns one episode's driver."""
    _add("driver", DRIVERS, name, make)


def add_backbone(name: str, module: torch.nn.Module) -> None:
    """For `backbone=name`. It maps pictures (N, 3, H, W), standardised as for ImageNet, to maps (N, C, h, w)."""
    frozen, pictures = copy.deepcopy(module).cpu().float().eval(), torch.zeros(1, 3, *INPUT_SIZES["half"])
    if (features := frozen(pictures)).ndim != 4:
        raise DriveError(f"{name} gives {tuple(features.shape)}, not (N, C, h, w): cut it before its pooling")
    weights = hashlib.sha256(tensors_to_bytes({key: each.clone() for key, each in frozen.state_dict().items()}))
    try:
        graph = hashlib.sha256(to_onnx(frozen, {"pictures": pictures}, "features", batched=False))
    except torch.onnx.OnnxExporterError as error:
        raise DriveError(f"{name} cannot be exported to ONNX: its forward must not branch on pixels") from error
    _add("backbone", BACKBONES, name, OwnBackbone(frozen, weights.hexdigest(), graph.hexdigest()))


def add_reward(name: str, reward: Callable[[Rollout], np.ndarray]) -> None:
    """For `TrainConfig(rewards=(name,))`. It gives a number for each step of an episode that the policy drove."""
    _add("reward", ADDED_REWARDS, name, reward)


def add_critic(name: str, critic: type[Critic]) -> None:
    """For `TrainConfig(critic=name)`."""
    _add("critic", CRITICS, name, critic)


def add_algorithm(name: str, stages: Sequence[str | type[Stage]], **settings: Any) -> None:
    """For `TrainConfig(algo=name)`. Its stages are ours, by name, or your own. `settings` are its defaults."""
    for setting in settings:
        require_known("hyperparameter", setting, HYPERPARAMETERS)
    defaults = TrainConfig(**settings).given
    _add("algorithm", dict.fromkeys(ALGORITHMS), name, None)
    own = {f"{name}.{each.__name__}": each for each in stages if not isinstance(each, str)}
    STAGES.update(own)
    ALGORITHMS.append(name)
    names = tuple(each if isinstance(each, str) else f"{name}.{each.__name__}" for each in stages)
    row = when(algo=name).use(**defaults, stages=names)
    RECIPES.insert(1, row)  # so that the other rows know of its settings,
    RECIPES.append(row)  # and yet do not override them


def _add(kind: str, table: MutableMapping[str, Any], name: str, entry: Any) -> None:
    if not name.replace("-", "_").isidentifier():
        raise DriveError(f"{name!r} cannot name a {kind}: use letters, digits and hyphens")
    if name in table:
        raise DriveError(f"there is a {kind} called {name!r} already: choose another name")
    table[name] = entry
