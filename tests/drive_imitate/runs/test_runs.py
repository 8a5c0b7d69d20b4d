import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import drive_imitate as di
from drive_imitate import EvaluateConfig, evaluate
from drive_imitate.runs.checkpoint import CHECKPOINT, load_checkpoint, save_checkpoint
from drive_imitate.runs.metrics import read_metrics
from drive_imitate.runs.run import Run
from drive_imitate.runs.sealing import read_json, write_json, write_tensors
from tests.drive_imitate.support import weights_of
from tests.support import FIXTURES
from torcs_sim.errors import DriveError


def test_the_version_1_run_opens_whole_and_drives():
    run = Run.open(FIXTURES / "v1/run")
    assert (run.spec.mode, run.spec.track, run.encoder["backbone"]) == ("turn", "brondehach", "resnet18")
    assert weights_of(run) == {
        name: each.tolist() for name, each in load_file(run.folder / "policy.safetensors").items()
    }
    assert (len(read_metrics(run)), run.settings["info_weight"]) == (17, 0.3)
    assert [each.holds_style for each in evaluate(EvaluateConfig(run.folder, episodes=1))] == [1, 1]


def test_the_version_2_run_opens_whole_and_drives():
    run = Run.open(FIXTURES / "v2/run")
    assert (run.settings["policy_widths"], run.labeller.view.size, len(read_metrics(run))) == ([32, 16], 10, 2)
    assert [each.holds_style for each in evaluate(EvaluateConfig(run.folder, episodes=1))] == [1, 1, 1]


def test_a_newer_or_unfit_run_is_refused(trained, tmp_path):
    folder = shutil.copytree(trained.folder, tmp_path / "run")
    description, _ = read_json(folder / "run.json")
    for changes, message in [
        ({"version": 3}, "upgrade"),
        ({"scenario": {}}, "run.json is damaged"),
        ({"encoder": {**description["encoder"], "weights_sha256": "abc"}}, "begins abc"),
    ]:
        write_json(folder / "run.json", description | changes)
        with pytest.raises(DriveError, match=message):
            evaluate(EvaluateConfig(folder))
    write_tensors(folder / "policy.safetensors", trained.policy.state_dict() | {"log_std": torch.full((3,), np.nan)})
    with pytest.raises(DriveError, match="not finite"):
        di.export(di.ExportConfig(folder, tmp_path / "a.onnx"))


@pytest.mark.parametrize("name", ["run.json", "policy.safetensors", "posterior.safetensors", "metrics.csv", CHECKPOINT])
def test_a_flipped_bit_changes_nothing_or_is_named(tmp_path, name):
    folder, rng = shutil.copytree(FIXTURES / "v2/run", tmp_path / "run"), np.random.default_rng(0)
    save_checkpoint(folder, {"weights": [torch.arange(9.0)], "steps": 1200})

    def read():
        run = Run.open(folder)
        return run.spec, run.settings, run.provenance, weights_of(run), read_metrics(run), str(load_checkpoint(folder))

    clean, content = read(), (folder / name).read_bytes()
    for bit in rng.integers(8 * np.where(np.arange(200) % 2, len(content), min(len(content), 200))):
        damaged = bytearray(content)
        damaged[bit // 8] ^= 1 << bit % 8
        (folder / name).write_bytes(damaged)
        try:
            assert read() == clean
        except DriveError as error:
            assert name in str(error)
