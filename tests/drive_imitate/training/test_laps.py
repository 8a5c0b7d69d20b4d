"""Learning laps by driving."""

import re
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest

import drive_imitate as di
from drive_imitate.commands.train import train
from drive_imitate.runs.metrics import read_metrics
from drive_imitate.runs.run import Run
from recorder.folder import episodes_in
from tests.drive_imitate.support import BRIEF, train_until, weights_of
from tests.support import run as run_command
from tests.support import scr_server

TINY = {
    **BRIEF,
    "env_steps": 1200,
    "batch_steps": 300,
    "distil_steps": 200,
    "info_weight": 0.1,
    "validation_episodes": 1,
}


@pytest.fixture(scope="module")
def demos(tmp_path_factory):
    """Whole scripted laps from the grid in two styles, with only the sensors and actions that a log would have."""
    folder = tmp_path_factory.mktemp("two-styles")
    config = di.RecordConfig("lap", "scripted", 4, traffic=0, seed=0, out=folder, styles=2, start="grid", laps=1)
    for path in di.record_demos(config):
        with h5py.File(path, "r+") as file:
            del file["frames"], file["aux"]
    return folder


@pytest.fixture(scope="module")
def watched(demos, tmp_path_factory):
    """With no actions to clone, whatever it knows of the styles has come through the critic."""

    def watch(critic):
        settings = {
            "algo": "gaifo",
            "latent": 2,
            "env_steps": 24_000,
            "batch_steps": 1200,
            "distil_steps": 4000,
            "workers": 1,
            "validation_episodes": 2,
        }
        return train(di.TrainConfig((demos,), out=tmp_path_factory.mktemp(critic), critic=critic, **settings))

    return watch("lsgan"), watch("constant")


def test_the_critic_teaches_each_style_and_a_constant_one_does_not(watched):
    ours, constant = (di.evaluate(di.EvaluateConfig(run.folder, episodes=1)) for run in watched)

    def worst_error(reports):
        return max(abs((each.lap_time_s or 0) / each.style_lap_time_s - 1) for each in reports)

    assert [each.holds_style for each in ours] == [1, 1]
    assert all(each.line_gaps_m[code] < 1.5 for code, each in enumerate(ours))
    assert worst_error(ours) < 0.1
    assert worst_error(constant) > 2 * worst_error(ours)


def test_a_slow_style_succeeds_at_its_own_pace_even_from_the_grid(watched):
    assert [each.success for each in di.evaluate(di.EvaluateConfig(watched[0].folder, 250, episodes=1))] == [1, 1]


def test_a_code_can_be_switched_in_mid_lap(watched):
    quick, slow = watched[0].styles.lap_times_s[:, 1]
    (ending,) = di.replay_laps(di.ReplayConfig(watched[0].folder, code="0", switch_s=5, record=watched[0].folder / "d"))
    assert quick + 3 < ending["lap_times_s"][0] < slow - 3


def test_the_policy_itself_pulls_away_on_an_scr_server_and_exports(watched, tmp_path):
    import onnxruntime

    with scr_server("--laps 1", tmp_path) as (port, _):
        (ending,) = di.replay_laps(di.ReplayConfig(watched[0].folder, code="1", scr=f"127.0.0.1:{port}"))
    assert (ending["outcome"], ending["scripted_steps"]) == ("finished", 0)
    session = onnxruntime.InferenceSession(di.export(di.ExportConfig(watched[0].folder, tmp_path / "laps.onnx")))
    seen = {"sensors": np.random.default_rng(0).uniform(0, 200, (5, 74)).astype(np.float32)}
    wanted = di.load(watched[0].folder, 1).predict(seen, deterministic=True)[0]
    assert session.run(None, seen | {"code": np.float32([[0, 1]] * 5)})[0] == pytest.approx(wanted, abs=1e-3)


def test_lap_times_have_a_heading_when_the_first_code_has_none(watched, monkeypatch, capsys):
    measured = di.evaluate(config := di.EvaluateConfig(watched[0].folder, episodes=1))
    measured.codes[0] = replace(measured[0], lap_time_s=None)
    monkeypatch.setattr("drive_imitate.commands.evaluate.measure", lambda *_: (measured, {}))
    capsys.readouterr()
    di.evaluate(config)
    headings, first, second = capsys.readouterr().out.splitlines()[:3]
    place = headings.index("lap time (s)")
    assert (first[place:].split()[0], second[place:].split()[0]) == ("-", f"{measured[1].lap_time_s:.2f}")


def test_laps_are_labelled_by_their_style(watched, demos, tmp_path):
    labels = di.label(di.LabelConfig(watched[0].folder, (demos,), tmp_path / "labels.csv"))
    for path, each in labels.items():
        assert each.style == ["racing", "touring"].index(di.read_episode(path, ()).style)
        assert np.mean(each.step_styles == each.style) > 0.75


def test_other_workers_a_stop_and_bare_files_change_nothing(demos, tmp_path, no_report):
    whole = train(di.TrainConfig((demos,), out=tmp_path / "whole", workers=2, **TINY))
    for path in episodes_in(shutil.copytree(demos, tmp_path / "bare")):
        with h5py.File(path, "r+") as file:
            del file["telemetry"], file.attrs["style"]
    history = read_metrics(whole)
    assert history[3]["posterior_loss"] > 0
    assert "student_loss" in history[-2]
    for iteration in 3, len(history) - 2:
        train_until(
            iteration, di.TrainConfig((tmp_path / "bare",), out=tmp_path / "stopped", resume=True, workers=1, **TINY)
        )
        with pytest.raises(di.DriveError, match="has no policy yet"):
            Run.open(tmp_path / "stopped")
    resumed = train(di.TrainConfig(out=tmp_path / "stopped", resume=True, workers=1))
    assert (weights_of(resumed), read_metrics(resumed)) == (weights_of(whole), history)


def test_a_camera_policy_is_learnt_from_laps_without_pictures_and_says_that_it_cannot_lap(demos, tmp_path):
    options = "--observe camera --algo gaifo --latent 2 --optimiser trpo --env-steps 300 --distil-steps 50"
    options += " --validation-episodes 1 --distil-rounds 2"
    result = run_command(f"train-driver {demos} {options} --out run", tmp_path)
    assert result.returncode == 1
    assert re.search(r"error: no code finished a lap .* run is kept", result.stderr)
    run = Run.open(tmp_path / "run")
    assert (run.policy.sees, len(run.spec.columns), run.spec.start) == (True, 10, "grid")
    assert run.settings["stages"] == ["discover-laps", "imitate", "distil"]
    assert any(row.get("kl") for row in read_metrics(run))


def test_without_a_teacher_the_policy_itself_is_refined(demos, tmp_path, no_report):
    run = train(di.TrainConfig((demos,), out=tmp_path, workers=1, teacher=False, **TINY))
    history = read_metrics(run)
    assert history[-1]["kl"] > 0
    assert not any("student_loss" in row for row in history)
