"""A policy from its weights, whose names and shapes say what kind it is."""

from collections.abc import Mapping

import torch
from torch import Tensor

from drive_imitate.models.paper_networks import PaperPolicy
from drive_imitate.models.policy import Policy, Shape


def load_policy(state: Mapping[str, Tensor]) -> Policy:
    vector_size, action_size, styles = (len(state[name]) for name in ("vector_mean", "action_mean", "prior"))
    if is_small := "from_rest.weight" in state:
        code_size = state["from_rest.weight"].shape[1] - vector_size
    else:
        code_size = state.get("paper.from_code.weight", torch.zeros(0, 0)).shape[1]
    layers = ("mix", "scan"), ("from_rest", "hidden", *(f"deeper.{number}" for number in range(len(state))))
    channels, widths = (
        tuple(len(state[key]) for name in each if (key := f"{name}.weight") in state) for each in layers
    )
    shape = Shape(channels, widths, "silu" in state, state["phase_gain"].shape[1] if "phase_gain" in state else 0)
    with torch.device("meta"):
        kind = Policy if is_small else PaperPolicy
        policy = kind(state["feature_mean"].shape, vector_size, action_size, styles, code_size - styles, shape)
    policy.load_state_dict(state, assign=True)
    return policy
