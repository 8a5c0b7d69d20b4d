"""Checksums at the end of a file, so that damage is found before a parser meets it. See docs/formats.md."""

import io
import struct
from pathlib import Path
from typing import BinaryIO, NamedTuple

from deflate import crc32

from recorder.files import write_whole

MARK = b"DICHECK1"
FIELDS = struct.Struct("<QII32s")
SEAL_BYTES = FIELDS.size + 4 + len(MARK)
BLOCK_BYTES = 1 << 18


class DamageError(ValueError):
    def __str__(self) -> str:
        return "its checksum does not match"


class Seal(NamedTuple):
    """A file's head has a checksum of its own, so that it can be read without a pass over the rest."""

    head_bytes: int
    head_crc: int
    rest_crc: int
    label: bytes  # 32 bytes that say what the file holds


def sealed(content: bytes, head_bytes: int | None = None, label: bytes = b"") -> bytes:
    view, head_bytes = memoryview(content), len(content) if head_bytes is None else head_bytes
    fields = FIELDS.pack(head_bytes, crc32(view[:head_bytes]), crc32(view[head_bytes:]), label)
    return b"".join([content, fields, crc32(fields).to_bytes(4, "little"), MARK])


def read_seal(file: BinaryIO) -> Seal | None:
    """None if the file does not end in one."""
    file.seek(max(0, file.seek(0, io.SEEK_END) - SEAL_BYTES))
    if not (end := file.read()).endswith(MARK):
        return None
    if crc32(fields := end[: FIELDS.size]).to_bytes(4, "little") + MARK != end[FIELDS.size :]:
        raise DamageError
    return Seal(*FIELDS.unpack(fields))


def verify(file: BinaryIO, seal: Seal, head_only: bool = False) -> None:
    rest_bytes = file.seek(0, io.SEEK_END) - SEAL_BYTES - seal.head_bytes
    file.seek(0)
    if rest_bytes < 0 or _crc(file, seal.head_bytes) != seal.head_crc:
        raise DamageError
    if not head_only and _crc(file, rest_bytes) != seal.rest_crc:
        raise DamageError


def write_cached(path: Path, content: bytes, label: bytes = b"") -> None:
    write_whole(path, sealed(content, label=label))


def read_cached(path: Path, label: bytes = b"") -> bytes | None:
    """For what can be made again. None if it is absent, damaged, or was written under another label."""
    try:
        content = path.read_bytes()
        if (seal := read_seal(file := io.BytesIO(content))) and seal.label == label.ljust(32, b"\0"):
            verify(file, seal)
            return content[:-SEAL_BYTES]
    except OSError, DamageError:
        pass
    return None


def _crc(file: BinaryIO, size: int) -> int:
    crc = 0
    for done in range(0, size, BLOCK_BYTES):
        crc = crc32(file.read(min(BLOCK_BYTES, size - done)), crc)
    return crc
