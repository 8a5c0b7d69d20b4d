import os
import signal
from pathlib import Path

import hypothesis
import pytest

import drive_imitate as di
from tools.virtual_screen import virtual_screen
from torcs_sim.env import TorcsEnv

os.environ["OMP_NUM_THREADS"] = "1"  # tests run side by side, where torch's spinning threads would only hinder
hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
hypothesis.settings.load_profile("quick")

# Our own warnings are errors in commands too. Unlike pyproject.toml's filter, this variable takes no patterns.
ROOT, PACKAGES = Path(__file__).parents[1], ("torcs_sim", "recorder", "feature_cache", "drive_imitate")
MODULES = [path.relative_to(ROOT).with_suffix("") for each in PACKAGES for path in (ROOT / each).rglob("*.py")]
os.environ["PYTHONWARNINGS"] = ",".join(f"error:::{'.'.join(each.parts)}".removesuffix(".__init__") for each in MODULES)

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it, as would its children


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Encoders are exported by the code under test. The weights stay where they are."""
    from huggingface_hub.constants import HF_HOME

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", HF_HOME)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def no_real_screen(monkeypatch):
    """A window opens only where a test gives it a screen."""
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def turn_env():
    with TorcsEnv("turn") as env:
        yield env


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """A folder with 16 scripted turns in demos/turn. Tests may add features and runs, but not change the demos."""
    folder = tmp_path_factory.mktemp("project")
    di.record_demos(di.RecordConfig("turn", "scripted", episodes=16, steps=60, seed=1, out=folder / "demos/turn"))
    return folder


@pytest.fixture(scope="session")
def trained(project):
    """A short run on the camera."""
    demos, cache = (project / "demos/turn",), project / "features"
    return di.train_driver(
        di.TrainConfig(demos, cache=cache, out=project / "runs/short", env_steps=240, batch_steps=240)
    )


@pytest.fixture
def screen():
    with virtual_screen() as screen:
        yield screen
