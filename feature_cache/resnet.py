"""The frozen ResNet in torch: the one definition that every runtime gets."""

import copy
from pathlib import Path

import torch
import torchvision
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from feature_cache.recipe import BACKBONES, IMAGENET_MEAN, IMAGENET_STD, Recipe
from torcs_sim.errors import DriveError


class FrozenResNet(nn.Module):
    """From uint8 pictures to float16 feature maps, both with channels last."""

    mean: Tensor
    gain: Tensor

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.layers = (
            _first_stages(recipe, recipe.weights)
            if recipe.weights
            else copy.deepcopy(BACKBONES[recipe.backbone].module)
        )
        self.register_buffer("mean", 255 * torch.tensor(IMAGENET_MEAN).view(3, 1, 1))
        self.register_buffer("gain", 1 / (255 * torch.tensor(IMAGENET_STD).view(3, 1, 1)))
        self.float().eval().requires_grad_(False)

    def forward(self, pictures: Tensor) -> Tensor:
        standardised = (pictures.permute(0, 3, 1, 2).float() - self.mean) * self.gain
        return self.layers(standardised).permute(0, 2, 3, 1).half()


def _first_stages(recipe: Recipe, weights: Path) -> nn.Module:
    with torch.device("meta"):  # no random weights exist, even for a moment
        resnet = torchvision.models.get_model(recipe.backbone)
    try:
        resnet.load_state_dict(load_file(weights), assign=True)
    except SafetensorError, RuntimeError:
        raise DriveError(
            f"{recipe.weights} is not a safetensors file of torchvision's {recipe.backbone}: "
            f"pass --weights the model.safetensors of {BACKBONES[recipe.backbone].hub_repository}"
        ) from None
    stages = [getattr(resnet, f"layer{number + 1}") for number in range(BACKBONES[recipe.backbone].stages)]
    return nn.Sequential(resnet.conv1, resnet.bn1, resnet.relu, resnet.maxpool, *stages)
