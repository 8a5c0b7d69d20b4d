"""Episodes that wait on disk, so that an import can check everything before it keeps anything, in level memory."""

import dataclasses
import os
import tempfile
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np


class Spool:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115  (it lasts as long as anything in it is wanted)
        weakref.finalize(self, self._file.close)

    def keep(self, value: Any) -> Callable[[], Any]:
        """Move the arrays within a value to disk. Return a function that gives it back, in any thread."""
        if isinstance(value, np.ndarray):
            offset, size, dtype, shape = self._file.tell(), value.nbytes, value.dtype, value.shape
            self._file.write(value.tobytes())
            self._file.flush()
            return lambda: np.frombuffer(os.pread(self._file.fileno(), size, offset), dtype).reshape(shape)
        if isinstance(value, list):
            items = list(map(self.keep, value))
            return lambda: [item() for item in items]
        kind: Any = type(value)
        fields = vars(value) if dataclasses.is_dataclass(value) else value
        if not isinstance(fields, dict) or all(isinstance(each, str) for each in fields.values()):
            return lambda: value
        parts = {name: self.keep(each) for name, each in fields.items()}
        return lambda: kind(**{name: part() for name, part in parts.items()})
