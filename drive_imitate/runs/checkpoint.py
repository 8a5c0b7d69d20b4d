"""What resuming a run needs: nested dicts and lists of numbers and tensors, in one safetensors file."""

import json
from pathlib import Path
from typing import Any

import torch

from drive_imitate.runs.description import reading
from drive_imitate.runs.sealing import read_tensors, write_tensors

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
    write_tensors(folder / CHECKPOINT, tensors, tree=tree)


def load_checkpoint(folder: Path) -> Any:
    """None, if there is none."""

    def unpack(node: dict[str, Any]) -> Any:
        return tensors[node["tensor"]].clone() if "tensor" in node else dict(node["pairs"])

    if not (path := folder / CHECKPOINT).exists():
        return None
    with reading(path, "remove it, and --resume begins the run again"):
        tensors, metadata = read_tensors(path)
        return json.loads(metadata["tree"], object_hook=unpack)
