"""A run as one ONNX model."""

import json
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from drive_imitate.runs.run import Run
from feature_cache.config import MachineConfig
from feature_cache.export import to_onnx
from feature_cache.recipe import Recipe
from feature_cache.resnet import FrozenResNet
from feature_cache.views import mixing
from torcs_sim.env import ROAD_CAMERA


class WholePolicy(nn.Module):
    """From the environment's own observation, and the code, to the mean action within its bounds."""

    def __init__(self, run: Run, recipe: Recipe | None) -> None:
        super().__init__()
        self.policy, self.resnet = run.policy, FrozenResNet(recipe) if recipe else None
        self._mixing = list(map(torch.from_numpy, mixing(recipe.resolution))) if recipe else []
        table = run.spec.table
        self._columns = torch.tensor([run.spec.table_columns.index(name) for name in run.spec.columns])
        self.examples = {"frame": torch.zeros(2, *ROAD_CAMERA.shape, dtype=torch.uint8)} if recipe else {}
        self.examples[table] = torch.zeros(2, len(run.spec.table_columns))
        self.examples |= {"code": torch.zeros(2, run.policy.code_size)} if run.policy.code_size else {}

    def forward(self, *inputs: Tensor) -> Tensor:
        vectors = inputs[bool(self.resnet)][:, self._columns]
        features = vectors  # which a policy without a camera ignores
        if self.resnet:
            pictures = self._mixing[0] @ inputs[0].permute(0, 3, 1, 2).float() @ self._mixing[1].T
            features = self.resnet((pictures + 0.5).floor().permute(0, 2, 3, 1)).float()
        codes = inputs[-1] if self.policy.code_size else vectors[:, :0]
        low, high = self.policy.action_bounds
        return self.policy(features, vectors, codes).maximum(low).minimum(high)


def to_model(run: Run, weights: Path | None) -> onnx.ModelProto:
    """Its metadata names the columns of its inputs and output."""
    whole = WholePolicy(run, run.recipe_on(MachineConfig(device="cpu", precision="fp32", weights=weights)))
    model, spec = onnx.load_from_string(to_onnx(whole, whole.examples, "action", batched=True)), run.spec
    about = {"task": str(spec), "dt_s": spec.dt_s, "action": spec.action_columns}
    about |= {spec.table: spec.table_columns, "codes": run.codes.tolist()}
    about |= {"angles_deg": spec.angles_deg} if spec.observe == "sensors" else {}
    onnx.helper.set_model_props(model, {name: json.dumps(value) for name, value in about.items()})
    return model
