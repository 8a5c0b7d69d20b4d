"""Learning laps by driving."""

import json
import re
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest
import torch

import drive_imitate as di
from drive_imitate.commands.train import train
from drive_imitate.data.trajectory import Steps
from drive_imitate.driving.pedal import ONE_PEDAL, with_two_pedals
from drive_imitate.models.policy import Interface, Policy, Shape
from drive_imitate.recipes import LapRecipe
from drive_imitate.runs.checkpoint import CHECKPOINT
from drive_imitate.runs.metrics import read_metrics
from drive_imitate.training import stages
from recorder.folder import episodes_in
from tests.support import run as run_command
from tests.support import scr_server

TINY = {"env_steps": 1200, "batch_steps": 300, "distil_steps": 200, "info_weight": 0.1}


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
    from drive_imitate.evaluation import evaluation

    measured = di.evaluate(config := di.EvaluateConfig(watched[0].folder, episodes=1))
    measured.codes[0] = replace(measured[0], lap_time_s=None)
    monkeypatch.setattr(evaluation, "measure", lambda *_: measured)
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


@pytest.fixture
def briefly(monkeypatch):
    """For tests of what is read and written, not of how well it learns."""
    monkeypatch.setattr("drive_imitate.algorithms.cloning.MIN_UPDATES", 20)
    monkeypatch.setattr("drive_imitate.training.lap_world.VALIDATION_LAPS", 1)
    monkeypatch.setattr("drive_imitate.recipes.BY_SENSORS", LapRecipe(validation_laps=1, cloning_epochs=1))
    monkeypatch.setattr("drive_imitate.reporting.report.Report._film", lambda _: None)


def test_other_workers_a_stop_and_bare_files_change_nothing(demos, tmp_path, monkeypatch, briefly):
    monkeypatch.setattr("drive_imitate.recipes.VALIDATION_EVERY", 600)
    whole = train(di.TrainConfig((demos,), out=tmp_path / "whole", workers=2, **TINY))
    for path in episodes_in(shutil.copytree(demos, tmp_path / "bare")):
        with h5py.File(path, "r+") as file:
            del file["telemetry"], file.attrs["style"]
    record = stages._StageRun._record

    def stop_at(iteration):
        def record_and_stop(run, values):
            record(run, values)
            if run._progress.iteration == iteration:
                raise KeyboardInterrupt

        monkeypatch.setattr(stages._StageRun, "_record", record_and_stop)

    history = read_metrics(whole.folder)
    assert "posterior_loss" in history[3]
    assert "lesson_loss" in history[-2]
    for iteration in 3, len(history) - 2:
        stop_at(iteration)
        with pytest.raises(KeyboardInterrupt):
            train(di.TrainConfig((tmp_path / "bare",), out=tmp_path / "stopped", resume=True, workers=1, **TINY))
        assert (tmp_path / "stopped" / CHECKPOINT).exists()
    monkeypatch.setattr(stages._StageRun, "_record", record)
    resumed = train(di.TrainConfig(out=tmp_path / "stopped", resume=True, workers=1))
    assert (resumed.policy.to_bytes(), read_metrics(resumed.folder)) == (whole.policy.to_bytes(), history)


def test_a_camera_policy_is_learnt_from_laps_without_pictures_and_says_that_it_cannot_lap(demos, tmp_path):
    options = "--observe camera --algo gaifo --latent 2 --optimiser trpo --env-steps 300 --distil-steps 50"
    result = run_command(f"train-driver {demos} {options} --out run", tmp_path)
    assert result.returncode == 1
    assert re.search(r"error: no code finished a lap .* run is kept", result.stderr)
    run = di.train_driver(di.TrainConfig(out=tmp_path / "run", resume=True))
    assert (run.policy.sees, len(run.spec.columns), run.spec.start) == (True, 10, "grid")
    assert json.loads((run.folder / "config.json").read_text())["preset"] == "laps"
    assert any(row.get("kl") for row in read_metrics(run.folder))


def test_without_a_teacher_the_policy_itself_is_refined(demos, tmp_path, briefly):
    run = train(di.TrainConfig((demos,), out=tmp_path, workers=1, teacher=False, env_steps=600, batch_steps=300))
    history = read_metrics(run.folder)
    assert history[-1]["kl"] > 0
    assert not any("lesson_loss" in row for row in history)


def test_options_that_do_not_fit_are_refused(demos, project, tmp_path):
    with pytest.raises(di.DriveError, match="--preset laps does not go with --continuous"):
        di.TrainConfig(preset="laps", continuous=1)
    for source, settings, complaint in (
        (project / "demos/turn", {"preset": "laps"}, "is no lap"),
        (project / "demos/turn", {"start": "grid"}, "leave --start out"),
        (demos, {"teacher": False, "distil_steps": 5}, "leave --distil-steps out"),
        (demos, {"coach_steps": 5}, "give --env-steps"),
    ):
        with pytest.raises(di.DriveError, match=complaint):
            train(di.TrainConfig((source,), out=tmp_path, **settings))


def test_one_pedal_becomes_two_that_are_never_both_pressed():
    torch.manual_seed(0)
    steps = Steps(torch.zeros(50, 0, 0, 0), torch.randn(50, 4), torch.zeros(50, 0), torch.randn(50, 2))
    policy = Policy.for_steps(steps, Interface(ONE_PEDAL, [0.1, 0.3], [], shape=Shape(widths=(8, 9, 7), silu=True)))
    policy.output.bias.data -= policy(*steps[:3]).mean(0).detach() / policy.action_scale
    stored = Policy.from_bytes(with_two_pedals(policy).to_bytes())
    (steer, pedal), controls = policy(*steps[:3]).T, stored(*steps[:3]).clamp(*stored.action_bounds)
    assert pedal.min() < 0 < pedal.max()
    assert torch.allclose(
        controls, torch.stack([steer.clamp(-1, 1), pedal.clamp(0, 1), (-pedal).clamp(0, 1)], 1), atol=1e-5
    )
