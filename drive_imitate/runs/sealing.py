"""Files that carry their own SHA-256, so that damage is noticed, and yet each can be replaced by itself."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from recorder.files import write_whole

KEY, BLANK = "sha256", 64 * "0"
MAX_FILE_BYTES = 2 * 1024**3
MAX_JSON_BYTES = 64 * 1024**2


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_whole(path, _sealed(json.dumps({KEY: BLANK, **content}, indent=2, default=str).encode()))


def read_json(path: Path) -> tuple[dict[str, Any], bool]:
    """Its content, and whether it had a seal."""
    content = dict(json.loads(raw := read_limited(path, MAX_JSON_BYTES)))
    return content, _is_sealed(path, raw, content.pop(KEY, None))


def write_tensors(path: Path, tensors: Mapping[str, torch.Tensor], **metadata: str) -> None:
    packed = {name: each.detach().cpu().contiguous() for name, each in tensors.items()}
    write_whole(path, _sealed(safetensors.torch.save(packed, {KEY: BLANK, **metadata})))


def read_tensors(path: Path, needs_seal: bool = True) -> tuple[dict[str, torch.Tensor], dict[str, str]]:
    """Its tensors and its metadata."""
    raw = read_limited(path, MAX_FILE_BYTES)
    metadata = json.loads(raw[8 : 8 + int.from_bytes(raw[:8], "little")]).get("__metadata__") or {}
    if not _is_sealed(path, raw, metadata.get(KEY)) and needs_seal:
        raise ValueError(f"{path.name} has lost its checksum")
    return safetensors.torch.load(raw), metadata


def read_limited(path: Path, most_bytes: int = MAX_JSON_BYTES) -> bytes:
    if path.stat().st_size > most_bytes:
        raise ValueError(f"{path.name} is over {most_bytes >> 20} MB")
    return path.read_bytes()


def _sealed(raw: bytes) -> bytes:
    """The digest is of the whole file, with noughts in its own place."""
    return raw.replace(_quoted(BLANK), _quoted(hashlib.sha256(raw).hexdigest()), 1)


def _is_sealed(path: Path, raw: bytes, seal: str | None) -> bool:
    if seal is not None and hashlib.sha256(raw.replace(_quoted(seal), _quoted(BLANK), 1)).hexdigest() != seal:
        raise ValueError(f"{path.name} does not match its checksum")
    return seal is not None


def _quoted(digest: str) -> bytes:
    return f'"{digest}"'.encode()
