import csv
import json
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest
import torch

from drive_imitate import EvaluateConfig, RecordConfig, TrainConfig, evaluate, read_episode, record_demos, train_driver
from drive_imitate.data.demonstrations import Demonstrations, usable_stretches
from drive_imitate.env_spec import VECTOR_COLUMNS
from drive_imitate.runs.run import Run
from recorder.folder import DemoFolder, episodes_in
from tests.support import FIXTURES, noise_episode, refusal, succeed
from tools.spoiled_clone import NO_HELP, spoil
from torcs_sim.errors import DriveError


def rows_of(run):
    with (run.folder / "metrics.csv").open() as file:
        return list(csv.DictReader(file))


def test_the_four_commands_work_in_an_empty_folder(tmp_path):
    steps = [
        ("record-demos --mode pass --driver scripted --episodes 4 --steps 10", "Next: extract-features"),
        ("extract-features", "Computed 4"),
        ("train-driver --latent 2 --env-steps 40 --batch-steps 40", "from demos/pass, using 40 of their 40 steps"),
        ("replay-laps --video laps.mp4", "Wrote 2 episodes to laps.mp4"),
    ]
    for words, said in steps:
        assert said in succeed(words, tmp_path).stderr
    (run,) = (tmp_path / "runs").iterdir()
    assert {path.name for path in run.iterdir()} == {
        "config.json",
        "run.json",
        "policy.safetensors",
        "posterior.safetensors",
        "report.html",
        "metrics.csv",
        "tensorboard",
    }


def test_each_code_keeps_its_own_line_and_pace_at_either_precision(trained):
    taught = [read_episode(path, ["telemetry"]) for path in trained.sources.taught]
    for precision in ("fp32", "int8"):
        reports = evaluate(EvaluateConfig(trained.folder, episodes=3, precision=precision, device="cpu"))
        assert sorted((each.style, each.holds_style) for each in reports) == [("inside", 1), ("outside", 1)]
        for report in reports:
            taught_m = np.mean([each.telemetry["distance_m"][-1] for each in taught if each.style == report.style])
            assert (report.endings, report.distance_m) == ({"finished": 3}, pytest.approx(taught_m, rel=0.1))


def test_a_run_drives_with_another_renderer(trained, tmp_path):
    words = f"replay-laps {trained.folder} --record laps"
    succeed(words, tmp_path, GALLIUM_DRIVER="softpipe", LIBGL_ALWAYS_SOFTWARE=1)
    episodes = [read_episode(path, ()) for path in episodes_in(tmp_path / "laps")]
    assert {(each.style, json.loads(each.setup)["renderer"]) for each in episodes} == {
        ("inside", "softpipe"),
        ("outside", "softpipe"),
    }


def test_labels_starts_sensors_and_workers_change_nothing(project, trained, tmp_path):
    shutil.copytree(project / "demos/turn", tmp_path / "bare")
    for path in episodes_in(tmp_path / "bare"):
        with h5py.File(path, "r+") as file:
            del file["telemetry"], file["sensors"], file.attrs["style"]
            file.attrs["setup"] = noise_episode().setup
    settings = {"cache": project / "features", "env_steps": 240, "batch_steps": 240, "workers": 3}
    bare = train_driver(TrainConfig((tmp_path / "bare",), out=tmp_path / "run", **settings))
    assert bare.policy.to_bytes() == trained.policy.to_bytes()
    assert rows_of(bare) == rows_of(trained)
    assert float(rows_of(bare)[1]["kl"]) > 0


def test_the_critic_mends_a_spoiled_clone_and_a_constant_one_does_not(project, tmp_path):
    """A short form, on the sensors, of tools/spoiled_clone.py."""
    demos = project / "demos/turn"
    taught_mps = np.mean([read_episode(path, ["telemetry"]).telemetry["speed_mps"] for path in episodes_in(demos)])
    errors_mps = {}
    for critic in ("wgan", "constant"):
        config = TrainConfig(
            (demos,), out=tmp_path / critic, observe="sensors", critic=critic, env_steps=12_000, **NO_HELP
        )
        reports = evaluate(EvaluateConfig(train_driver(replace(config, batch_steps=600), spoil).folder, episodes=10))
        errors_mps[critic] = abs(np.mean([each.speed_mps for each in reports]) - taught_mps)
        if critic == "wgan":
            assert min(each.holds_style for each in reports) >= 0.9
    assert errors_mps["wgan"] < 1 < errors_mps["constant"]


@pytest.mark.parametrize(
    "settings", [{"algo": "gail"}, {"latent": 1, "replay": False}, {"latent": 3, "discovery": False}]
)
def test_the_parts_can_be_switched(project, tmp_path, settings):
    config = TrainConfig(
        (project / "demos/turn",), out=tmp_path, observe="sensors", env_steps=400, batch_steps=240, **settings
    )
    run = train_driver(config)
    scores = {int(row["iteration"]): float(row["validation_score"]) for row in rows_of(run) if row["validation_score"]}
    assert run.provenance["kept_iteration"] == max(scores, key=scores.get)
    assert float(rows_of(run)[-1]["kl"]) > 0
    assert len(evaluate(EvaluateConfig(tmp_path, episodes=1))) == max(1, config.latent)


def test_the_run_up_to_a_crash_and_uncorrected_driving_are_left_out():
    whole, corrected = noise_episode(30, frames=None), np.isin(range(30), [2, 3, 4, 8, 25])
    assert usable_stretches(whole) == [(0, 30)]
    assert usable_stretches(replace(whole, terminated=True)) == [(0, 10)]
    assert usable_stretches(replace(whole, corrected=corrected)) == [(2, 5), (8, 9), (25, 26)]
    assert usable_stretches(replace(whole, corrected=corrected, terminated=True)) == [(2, 5), (8, 9), (25, 26)]
    assert usable_stretches(replace(whole, corrected=np.arange(30) >= 5, terminated=True)) == [(5, 10)]
    assert usable_stretches(noise_episode(terminated=True)) == []


def test_corrections_are_learnt(tmp_path, capsys):
    paths = record_demos(RecordConfig("turn", "scripted", 3, steps=30, seed=0, out=tmp_path / "recorded"))
    episode, corrected = read_episode(paths.pop()), np.arange(30) >= 20
    episode.actions.values[:, 2] = np.where(corrected, 0.8, 0.4)  # the person braked hard; the policy half as hard
    paths.append(DemoFolder(tmp_path / "corrections").add(replace(episode, driver="policy", corrected=corrected)))
    paths.append(DemoFolder(tmp_path / "corrections").add(replace(episode, driver="policy")))
    run = train_driver(TrainConfig(tuple(paths), out=tmp_path / "run", observe="sensors", algo="bc", latent=0))
    said = capsys.readouterr().err
    assert "Leaving out 1 episode" in said
    assert "using 70 of their 90 steps" in said
    vectors = torch.tensor(episode.select("sensors", VECTOR_COLUMNS["sensors"])[:-1])
    braking = run.policy(torch.zeros(30, 0), vectors, torch.zeros(30, 0))[:, 2]
    assert braking[20:].mean() > 0.7
    assert braking[:5].mean() < 0.2


def test_one_odd_episode_does_not_change_the_task(tmp_path):
    paths = [DemoFolder(tmp_path).add(noise_episode(steps, frames=None)) for steps in (9, 3, 3)]
    assert Demonstrations.read(paths, "camera").spec.steps == 3


def test_the_version_1_run_opens_whole_and_drives():
    run = Run.open(FIXTURES / "v1/run")
    assert (run.spec.mode, run.spec.track, run.encoder["backbone"]) == ("turn", "brondehach", "resnet18")
    assert run.policy.to_bytes() == (run.folder / "policy.safetensors").read_bytes()
    assert [each.holds_style for each in evaluate(EvaluateConfig(run.folder, episodes=1))] == [1, 1]


def test_a_damaged_or_newer_run_is_refused(trained, tmp_path):
    folder = shutil.copytree(trained.folder, tmp_path / "run")
    description = json.loads((folder / "run.json").read_text())
    other_weights = {**description["encoder"], "weights_sha256": "abc"}
    for changes, message in [
        ({"version": 2}, "upgrade"),
        ({"spec": {}}, "not a whole run"),
        ({"encoder": other_weights}, "begins abc"),
    ]:
        (folder / "run.json").write_text(json.dumps({**description, **changes}))
        with pytest.raises(DriveError, match=message):
            evaluate(EvaluateConfig(folder))
    (folder / "policy.safetensors").write_bytes(b"cut")
    with pytest.raises(DriveError, match="not a whole run"):
        Run.open(folder)


@pytest.mark.parametrize(
    ("second", "settings", "message"),
    [
        ({}, {"latent": 3}, "only 2 can be used"),
        ({"mode": "pass"}, {}, "one kind at a time"),
        ({"dt_s": 0.2}, {}, "steps of 0.2 s"),
        ({"actions": None}, {}, "000001.h5: it has no actions"),
        ({}, {"observe": "sensors"}, "has no sensors"),
        ({"frames": None}, {}, "has no frames"),
    ],
)
def test_unfit_demonstrations_are_refused_and_no_run_is_made(tmp_path, second, settings, message):
    folder = DemoFolder(tmp_path / "demos")
    paths = folder.add(noise_episode()), folder.add(noise_episode(**second))
    with pytest.raises(DriveError, match=message):
        train_driver(TrainConfig(paths, out=tmp_path / "run", cache=tmp_path / "features", **settings))
    assert not list(tmp_path.glob("run/*"))


def test_bad_input_gets_one_line(tmp_path, project):
    assert "record-demos" in refusal("train-driver", tmp_path)
    assert "--reward-speed must be" in refusal("train-driver --reward-speed nan", tmp_path)
    assert "cannot be written" in refusal("train-driver --out /proc/run", project)
    assert "not empty" in refusal(f"train-driver --out {project}", project)
    assert "apt-get install torcs" in refusal("train-driver", project, TORCS_DATA_DIR=tmp_path)
