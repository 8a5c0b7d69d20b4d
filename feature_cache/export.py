"""The frozen ResNet as an ONNX model, in fp32 or int8."""

import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import cv2
import numpy as np
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxruntime import quantization
from torch.export import Dim, ShapesCollection

from feature_cache.recipe import CALIBRATION, INPUT_SIZES, Recipe
from feature_cache.resnet import FrozenResNet
from feature_cache.views import resize
from torcs_sim.env import ROAD_CAMERA


class _CalibrationPictures(quantization.CalibrationDataReader):
    """Fixed pictures that ship with the package, so that adding demonstrations never shifts the calibration."""

    def __init__(self, resolution: str) -> None:
        strip = cv2.imdecode(np.fromfile(CALIBRATION, np.uint8), cv2.IMREAD_COLOR_RGB)
        frames = np.asarray(strip).reshape(-1, *ROAD_CAMERA.shape)
        self._inputs: Iterator[dict] = ({"pictures": resize(frame, resolution)[None]} for frame in frames)

    def get_next(self) -> dict | None:
        return next(self._inputs, None)


def export_onnx(recipe: Recipe) -> bytes:
    example = torch.zeros(1, *INPUT_SIZES[recipe.resolution], 3, dtype=torch.uint8)
    model = to_onnx(FrozenResNet(recipe), {"pictures": example}, "features", batched=False)
    return _quantise(model, recipe.resolution) if recipe.precision == "int8" else model


def to_onnx(module: torch.nn.Module, examples: Mapping[str, torch.Tensor], output: str, batched: bool) -> bytes:
    """`batched` leaves the first dimension free."""
    inputs, free = tuple(examples.values()), ShapesCollection()
    for index, example in enumerate(inputs if batched else ()):
        free[example] = {0: Dim.DYNAMIC if index else Dim("batch")}  # the exporter warns if a name comes twice
    program = torch.onnx.export(
        module.eval(),
        inputs,
        input_names=list(examples),
        output_names=[output],
        dynamic_shapes=free.dynamic_shapes(module, inputs),
        verbose=False,
    )
    assert program
    ClearMetadataAndDocStringPass()(program.model)  # stack traces, with the paths of the machine that exports
    return program.model_proto.SerializeToString()


def _quantise(model: bytes, resolution: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        exact, prepared, quantised = (Path(folder, f"{name}.onnx") for name in ("exact", "prepared", "quantised"))
        exact.write_bytes(model)
        quantization.quant_pre_process(exact, prepared, skip_symbolic_shape=True)
        quantization.quantize_static(
            prepared,
            quantised,
            _CalibrationPictures(resolution),
            op_types_to_quantize=["Conv", "Relu", "MaxPool", "Add"],
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # 7-bit weights cannot saturate on CPUs without VNNI, so every CPU agrees
        )
        return quantised.read_bytes()
