"""What resuming a run needs: nested dicts and lists of numbers and tensors, in one safetensors file."""

import json
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open

from recorder.files import write_whole
from torcs_sim.errors import DriveError

CHECKPOINT = "checkpoint.safetensors"


def save_checkpoint(folder: Path, state: Any) -> None:
    tensors: dict[str, torch.Tensor] = {}

    def pack(node: Any) -> Any:
        if isinstance(node, torch.Tensor):
            tensors[name := str(len(tensors))] = node.detach().cpu().clone(memory_format=torch.contiguous_format)
            return {"tensor": name}
        if isinstance(node, dict):  # as pairs, since an optimiser's keys are numbers
            return {"pairs": [[key, pack(value)] for key, value in node.items()]}
        return list(map(pack, node)) if isinstance(node, list | tuple) else node

    tree = json.dumps(pack(state))
    write_whole(folder / CHECKPOINT, safetensors.torch.save(tensors, {"tree": tree}))


def load_checkpoint(folder: Path) -> Any:
    """None, if there is none."""

    def unpack(node: dict[str, Any]) -> Any:
        return file.get_tensor(node["tensor"]).clone() if "tensor" in node else dict(node["pairs"])

    if not (path := folder / CHECKPOINT).exists():
        return None
    try:
        with safe_open(path, "pt") as file:
            return json.loads(file.metadata()["tree"], object_hook=unpack)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise DriveError(f"{path} is damaged ({error}): remove it, and --resume begins the run again") from None
