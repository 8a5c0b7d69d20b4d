import hashlib
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import h5py
import numpy as np
import pytest
import torch
import torchvision
from safetensors.torch import load_file, save_file

from drive_imitate import ExtractConfig, extract_features, read_episode
from feature_cache.batching import BatchingEncoder
from feature_cache.cache import FeatureCache
from feature_cache.config import MachineConfig
from feature_cache.encoder import load_encoder
from feature_cache.recipe import make_recipe
from recorder.checksums import SEAL_BYTES, read_cached
from recorder.folder import DemoFolder, episodes_in
from tests.damage import with_a_bit_flipped
from tests.support import environment, noise_episode, refusal
from torcs_sim.errors import DriveError


@pytest.fixture(scope="module")
def frames(project):
    return np.concatenate([read_episode(path).frames[::12] for path in episodes_in(project / "demos/turn")[:3]])


@pytest.fixture
def extract(tmp_path):
    DemoFolder(tmp_path / "demos").add(noise_episode())

    def extract(precision="fp32", **settings):
        config = ExtractConfig((tmp_path / "demos",), cache=tmp_path / "features", precision=precision, **settings)
        return extract_features(config)

    return extract


def recipe(backbone="resnet18", resolution="half", precision="fp32"):
    return make_recipe(backbone, resolution, MachineConfig(device="cpu", precision=precision))


@pytest.mark.parametrize(
    ("backbone", "resolution", "last", "shape"),
    [("resnet18", "half", "layer2", (7, 13, 128)), ("resnet50", "full", "layer3", (7, 13, 1024))],
)
def test_features_are_torchvisions(frames, backbone, resolution, last, shape):
    chosen, seen = recipe(backbone, resolution), []
    resnet = torchvision.models.get_model(backbone).eval().requires_grad_(False)
    resnet.load_state_dict(load_file(chosen.weights))
    getattr(resnet, last).register_forward_hook(lambda *call: seen.append(call[-1][0].permute(1, 2, 0).numpy()))
    picture = torch.nn.functional.avg_pool2d(
        torch.tensor(frames[0]).permute(2, 0, 1) / 1, 2 if resolution == "half" else 1
    )
    normalise = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    resnet(normalise((picture + 0.5).floor() / 255)[None])
    features = load_encoder(chosen)(frames[0])
    assert (features.shape, features.dtype) == (shape, np.float16)
    np.testing.assert_allclose(features, seen[0], rtol=2e-3, atol=2e-3)


def test_int8_agrees_with_fp32_on_a_track_that_it_was_not_calibrated_on(frames):
    exact, rounded = (
        np.float32([load_encoder(recipe(precision=each))(frame).ravel() for frame in frames])
        for each in ("fp32", "int8")
    )
    cosines = torch.cosine_similarity(*(torch.tensor(each - exact.mean(0)) for each in (exact, rounded)))
    assert 0.97 <= cosines.mean() < 0.9999


def test_batching_gives_each_worker_its_own_frames_features(frames):
    encoder, sizes = BatchingEncoder(recipe()), []
    encoder._resnet.register_forward_hook(lambda _, inputs, output: sizes.append(len(output)))
    with ThreadPoolExecutor(6) as workers:
        batched = list(workers.map(encoder, frames))
    np.testing.assert_allclose(batched, [load_encoder(recipe())(frame) for frame in frames], rtol=2e-3, atol=2e-3)
    assert sum(sizes) == len(frames) > len(sizes)


def test_the_cache_holds_exactly_what_the_live_encoder_gives(extract):
    (entry,) = extract()
    assert np.array_equal(entry.load(), [load_encoder(recipe())(frame) for frame in noise_episode().frames])


def test_only_new_frames_are_computed(extract, tmp_path):
    folder = DemoFolder(tmp_path / "demos")
    assert [entry.computed for entry in extract()] == [True]
    folder.add(noise_episode(seed=1))
    folder.add(noise_episode(style="the same frames in another file"))
    assert [entry.computed for entry in extract()] == [False, True, False]


def test_nothing_stale_is_served(extract, tmp_path):
    (first,) = extract()
    weights = load_file(recipe().weights)
    save_file({**weights, "bn1.bias": weights["bn1.bias"] + 0.1}, tmp_path / "other.safetensors")
    changed = [extract(precision="int8"), extract(resolution="full"), extract(weights=tmp_path / "other.safetensors")]
    with h5py.File(tmp_path / "demos/000000.h5", "r+") as file:
        file["frames"][1, 50:60] = 0
    for (entry,) in [*changed, extract()]:
        assert entry.computed
        assert not np.array_equal(entry.load(), first.load())
    assert replace(recipe(), runtime="a later one").key != recipe().key


@pytest.mark.parametrize("kind", ["*/*.npy", "frames/*"])
def test_a_flipped_bit_in_the_cache_is_mended(tmp_path, kind):
    paths = [DemoFolder(tmp_path).add(noise_episode(1))]
    cache = FeatureCache(recipe(precision="int8"), tmp_path / "features", 1)
    clean = next(cache.entries(paths)).load()
    (path,) = (tmp_path / "features").glob(kind)
    whole = path.read_bytes()
    for damaged in (*with_a_bit_flipped(whole), whole[:20], whole[:-SEAL_BYTES], b""):
        path.write_bytes(damaged)
        assert np.array_equal(next(cache.entries(paths)).load(), clean)
        assert path.read_bytes() == whole


def test_an_entry_that_changes_after_it_was_found_is_named(extract, tmp_path):
    DemoFolder(tmp_path / "demos").add(noise_episode(seed=1))
    first, second = extract()
    assert np.array_equal(np.load(first.path), first.load())
    first.path.write_bytes(second.path.read_bytes())
    with pytest.raises(DriveError, match=f"{first.path.name} was damaged"):
        first.load()


def test_a_cached_run_needs_no_torch_and_usage_reports_are_off(extract, tmp_path):
    extract(precision="auto", device="cpu")
    script = (
        "import os, sys; import drive_imitate as api; api.extract_features(api.ExtractConfig(device='cpu'));"
        "print('torch' in sys.modules, os.environ['ORT_DISABLE_TELEMETRY'], os.environ['HF_HUB_DISABLE_TELEMETRY'])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "False 1 1\n"


def test_an_exported_model_is_kept_and_is_the_same_in_every_process(tmp_path):
    script = (
        "import hashlib, sys; from feature_cache import config, encoder, recipe;"
        "chosen = recipe.make_recipe('resnet18', 'half', config.MachineConfig(device='cpu', precision='int8'));"
        "print(hashlib.sha256(encoder.load_encoder(chosen).model).hexdigest(), 'torch' in sys.modules)"
    )

    def load(cache):
        variables = environment(XDG_CACHE_HOME=cache)
        return subprocess.check_output([sys.executable, "-c", script], env=variables, stderr=subprocess.STDOUT).decode()

    model = hashlib.sha256(load_encoder(recipe(precision="int8")).model).hexdigest()
    assert (load(tmp_path), load(tmp_path)) == (f"{model} True\n", f"{model} False\n")


def test_a_damaged_or_unwritable_model_cache_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    load = load_encoder.__wrapped__
    model = load(recipe()).model
    (kept,) = tmp_path.glob("drive-imitate/encoders/*")
    whole = kept.read_bytes()
    for damaged in with_a_bit_flipped(whole):
        kept.write_bytes(damaged)
        assert read_cached(kept) is None
    kept.write_bytes(whole[:9000] + b"damage" + whole[9006:])
    assert (load(recipe()).model, kept.read_bytes()) == (model, whole)
    monkeypatch.setenv("XDG_CACHE_HOME", str(kept))
    assert load(recipe()).model == model


def test_downloaded_weights_are_checked(tmp_path, monkeypatch):
    whole = np.random.default_rng(0).bytes(1000)
    (link := tmp_path / "model.safetensors").symlink_to(blob := tmp_path / hashlib.sha256(whole).hexdigest())
    monkeypatch.setattr("feature_cache.recipe.cached_weights", lambda _: link)
    blob.write_bytes(whole)
    assert recipe().weights_sha256 == blob.name
    for damaged in with_a_bit_flipped(whole):
        blob.write_bytes(damaged)
        with pytest.raises(DriveError, match=f"{blob} is damaged"):
            recipe()


def test_the_wrong_weights_are_refused(extract, tmp_path):
    (tmp_path / "pickle.pth").write_bytes(b"\x80\x04 not safetensors")
    for weights in (tmp_path / "pickle.pth", recipe("resnet50").weights):
        with pytest.raises(DriveError, match="not a safetensors file of torchvision's resnet18"):
            extract(weights=weights)


def test_bad_input_gets_one_line(tmp_path):
    assert "record-demos" in refusal("extract-features", tmp_path)
    (tmp_path / "notes.h5").write_text("not HDF5")
    assert "notes.h5: it is not a demonstration" in refusal("extract-features notes.h5", tmp_path)
    DemoFolder(tmp_path / "demos").add(noise_episode())
    with socket.socket() as deaf:  # ours, and never listening
        deaf.bind(("127.0.0.1", 0))
        hub = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        assert "--weights FILE" in refusal("extract-features", tmp_path, HF_HUB_CACHE=tmp_path, HF_ENDPOINT=hub)
    assert "--device cpu" in refusal("extract-features --device cuda", tmp_path, CUDA_VISIBLE_DEVICES="")
