"""Runs and environments in other people's programs."""

import json
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
import stable_baselines3
import torch
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import drive_imitate as di
from feature_cache.config import MachineConfig
from recorder.loop import drive
from tests.support import scr_server, succeed
from torcs_sim.drivers import ScriptedDriver
from torcs_sim.env import TorcsEnv
from torcs_sim.errors import DriveError

ONNX_ALONE = """
import json, sys, gymnasium, numpy as np, torcs_sim
import os; os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

session, env = onnxruntime.InferenceSession("driver.onnx"), gymnasium.make("Torcs/Turn-v0", steps=60)
(observation, info), rows = env.reset(seed=5), []
while "outcome" not in info:
    inputs = {"frame": observation["frame"][None], "aux": observation["aux"][None], "code": np.float32([[0, 1]])}
    rows.append((observation["frame"], observation["aux"], session.run(["action"], inputs)[0][0]))
    observation, _, _, _, info = env.step(rows[-1][2])
assert not {"torch", "drive_imitate", "feature_cache"} & set(sys.modules)
np.savez("driven.npz", *zip(*rows))
print(json.dumps(info))
"""


@pytest.fixture(scope="module")
def lapper(tmp_path_factory):
    """Cloned from a log such as SCR clients write: some of the sensors, their own angles, and no word of the car."""
    folder, angles_deg = tmp_path_factory.mktemp("lapper"), range(-90, 91, 10)
    with TorcsEnv("lap", traffic=0, steps=400, observe="sensors", angles_deg=angles_deg) as env:
        for seed in range(10):
            driven = drive(env, ScriptedDriver(env, None, np.random.default_rng(seed)), seed)
            episode, ranges = driven.to_episode("lap", "scripted"), [f"track{index}" for index in range(19)]
            rows = episode.select("sensors", ["curLapTime", "speedX", "trackPos", "angle", *ranges])[:-1]
            header = "Current Lap Time,SPEED,TRACK_POSITION,ANGLE_TO_TRACK_AXIS,"
            header += "".join(f"TRACK_EDGE_{index}," for index in range(19)) + "STEERING,ACCELERATION,BRAKE"
            np.savetxt(folder / f"{seed}.csv", np.hstack([rows, driven.actions]), "%g", ",", header=header, comments="")
    paths = di.import_demos(di.ImportConfig(folder, out=folder / "demos"))
    assert di.read_episode(paths[0]).angles_deg == tuple(angles_deg)
    return di.train_driver(di.TrainConfig(tuple(paths), out=folder / "run", observe="sensors", latent=0, algo="bc"))


def test_the_onnx_file_alone_drives_as_the_run_does(trained, tmp_path):
    assert "Warning" not in succeed(f"drive-imitate export {trained.folder} --out driver.onnx", tmp_path).stderr
    ending = json.loads(subprocess.check_output([sys.executable, "-c", ONNX_ALONE], cwd=tmp_path))
    pilot = di.load(trained.folder, code=1, machine=MachineConfig(precision="fp32"))
    with TorcsEnv("turn", steps=60) as env:
        driven = drive(env, lambda observation: pilot.predict(observation, deterministic=True)[0], 5)
    frames, aux, actions = np.load(tmp_path / "driven.npz").values()
    assert pilot.predict({"frame": frames, "aux": aux}, deterministic=True)[0] == pytest.approx(actions, abs=1e-4)
    # A rounding error turns a pixel, and so on, so the two paths part by centimetres.
    assert (ending["style"], ending["distance_m"]) == (
        driven.infos[-1]["style"],
        pytest.approx(sum(driven.rewards), abs=2),
    )
    with pytest.raises(DriveError, match="exists already"):
        di.export(di.ExportConfig(trained.folder, tmp_path / "driver.onnx"))


def test_a_sensors_run_exports_without_a_frame_or_a_code(lapper, tmp_path):
    import onnxruntime

    session = onnxruntime.InferenceSession(di.export(di.ExportConfig(lapper.folder, tmp_path / "laps.onnx")))
    batch = {"sensors": np.random.default_rng(0).normal(20, 20, (5, 74)).astype(np.float32)}
    assert session.run(None, batch)[0] == pytest.approx(
        di.load(lapper.folder).predict(batch, deterministic=True)[0], abs=1e-4
    )
    assert json.loads(session.get_modelmeta().custom_metadata_map["angles_deg"])[1] == -80


def test_stable_baselines_evaluates_a_loaded_policy(trained):
    pilot = di.load(str(trained.folder))
    with gymnasium.make("Torcs/Turn-v0", steps=30) as env:
        distance_m, _ = evaluate_policy(pilot, Monitor(env), n_eval_episodes=1)
        observation, _ = env.reset(seed=0)
    assert distance_m > 45
    transposed = {**observation, "frame": observation["frame"].transpose(2, 0, 1)}
    mean, state = pilot.predict(observation, deterministic=True)
    assert (pilot.predict(transposed, deterministic=True)[0].tolist(), state) == (mean.tolist(), None)
    assert pilot.predict(observation)[0][0] != mean[0]


def test_ppo_trains_on_laps_with_no_glue():
    model = stable_baselines3.PPO("MultiInputPolicy", "Torcs/Lap-v0", n_steps=16, batch_size=16, n_epochs=1, seed=0)
    before = torch.nn.utils.parameters_to_vector(model.policy.parameters()).clone()
    model.learn(32)
    model.env.close()
    after = torch.nn.utils.parameters_to_vector(model.policy.parameters())
    assert after.isfinite().all()
    assert not torch.equal(before, after)


def test_an_imported_log_drives_here_and_races_on_an_scr_server(lapper, trained, tmp_path):
    assert di.evaluate(di.EvaluateConfig(lapper.folder, episodes=4))[0].success >= 0.75
    with scr_server("--laps 1", tmp_path) as (port, _):
        (ending,) = di.replay_laps(di.ReplayConfig(lapper.folder, scr=f"127.0.0.1:{port}"))
        with pytest.raises(DriveError, match="train with --observe sensors"):
            di.replay_laps(di.ReplayConfig(trained.folder, scr=f"127.0.0.1:{port}"))
    assert (ending["outcome"], ending["distance_m"]) == ("finished", pytest.approx(2058 + 25, abs=5))
    assert ending["scripted_steps"] < 60
