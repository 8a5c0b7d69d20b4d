"""Finding styles and measuring them, mostly on circles, which need no game."""

import csv
import io
import re
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest
from drive_imitate.learning import tuning
from drive_imitate.learning.baseline import Baseline
from hypothesis import given
from hypothesis import strategies as st

from drive_imitate import (
    CompareConfig,
    EvaluateConfig,
    LabelConfig,
    RecordConfig,
    ReplayConfig,
    SweepConfig,
    TrainConfig,
    compare,
    evaluate,
    label,
    read_episode,
    record_demos,
    replay_laps,
    sweep,
    train_driver,
)
from drive_imitate.algorithms import cloning
from drive_imitate.evaluation.intervals import mean_interval, share_interval, step_share_interval
from drive_imitate.models.codes import CodeSpace
from drive_imitate.models.paper_networks import PaperPolicy
from drive_imitate.rollouts.code_text import describe_code, parse_code
from drive_imitate.runs.run import UNFINISHED, Run
from drive_imitate.tables import to_csv, to_latex
from recorder.cli import parse
from recorder.folder import episodes_in
from tests.support import FIXTURES, refusal, succeed
from torcs_sim.circles import RADII_M
from torcs_sim.errors import DriveError

BASE = "algo=bc,latent=3"


@pytest.fixture(scope="module")
def circles(tmp_path_factory):
    """Circles in the numbers 15, 10 and 5."""
    folder = tmp_path_factory.mktemp("circles") / "demos"
    paths = record_demos(RecordConfig("circles", episodes=45, seed=3, out=folder))
    for style, surplus in (("large", 5), ("clockwise", 10)):
        for path in [each for each in paths if each.exists() and read_episode(each).style == style][:surplus]:
            path.unlink()
    return folder


@pytest.fixture(scope="module")
def learnt(circles):
    return train_driver(TrainConfig((circles,), out=circles.parent / "run", latent="auto", env_steps=2400))


def test_all_three_circles_are_found_however_common(learnt):
    assert learnt.provenance["code_episodes"] == [15, 10, 5]
    evaluation = evaluate(EvaluateConfig(learnt.folder, episodes=3))
    assert [(each.style, each.holds_style) for each in evaluation] == [("small", 1), ("large", 1), ("clockwise", 1)]
    assert [each.radius_m for each in evaluation] == pytest.approx(np.abs(list(RADII_M.values())), rel=0.05)
    assert evaluation[2].description.startswith("circles clockwise with a radius of 0.7")


def test_one_style_is_called_one(circles, tmp_path, capsys):
    paths = tuple(path for path in episodes_in(circles) if read_episode(path).style == "small")
    assert len(train_driver(TrainConfig(paths, out=tmp_path, latent="auto", algo="bc")).codes) == 1
    assert "only one style" in capsys.readouterr().err


def test_without_discovery_driving_finds_the_circles(tmp_path):
    demos = record_demos(RecordConfig("circles", episodes=30, seed=4, out=tmp_path / "demos"))
    run = train_driver(TrainConfig(tuple(demos), out=tmp_path / "run", latent=3, discovery=False, env_steps=24_000))
    assert run.provenance["code_episodes"] == [10, 10, 10]


def test_accuracy_is_of_unseen_episodes_and_the_baselines_stand_beside_it(learnt, circles, tmp_path, capsys):
    fresh = record_demos(RecordConfig("circles", episodes=9, seed=5, out=tmp_path))
    rows = evaluate(EvaluateConfig(learnt.folder, episodes=0, baselines=True, test_demos=(tmp_path,))).accuracy
    by_method = {each.method: each for each in rows}
    assert list(by_method) == ["posterior", "chance", "k-means", "PCA", "k-means on episodes", "SVM", "CNN"]
    assert {each.episodes for each in rows} == {len(fresh)}
    assert by_method["chance"].per_step.value == pytest.approx(1 / 3)
    assert by_method["k-means"].per_step.value < 0.8 < min(by_method[name].per_step.value for name in ("SVM", "CNN"))
    value, low, high = by_method["posterior"].per_step
    assert 0.9 < low < value < high <= by_method["posterior"].per_episode.value == 1

    (own,) = evaluate(EvaluateConfig(learnt.folder, episodes=0, test_demos=(circles,))).accuracy
    assert own.episodes == len(learnt.sources.held_out) == 6
    assert "Leaving out 24 test episodes" in capsys.readouterr().err


def test_label_writes_a_row_for_each_step_and_needs_no_game(learnt, circles, tmp_path):
    words = f"drive-imitate label {learnt.folder} {circles} --out styles.csv"
    succeed(words, tmp_path, TORCS_LIB_DIR="/nowhere")
    with (tmp_path / "styles.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["episode", "step", "code", "episode_code"]
    assert [int(row["step"]) for row in rows] == [*range(100)] * 30
    styles = {int(path.stem): read_episode(path).style for path in episodes_in(circles)}
    pairs = {(styles[int(row["episode"])], row["episode_code"]) for row in rows}
    assert pairs == {("small", "0"), ("large", "1"), ("clockwise", "2")}
    assert 0.9 < np.mean([row["code"] == row["episode_code"] for row in rows]) < 1
    with pytest.raises(DriveError, match="exists already"):
        label(LabelConfig(learnt.folder, out=tmp_path / "styles.csv"))


def test_a_project_can_be_moved_and_a_run_alone_still_drives(learnt, circles, tmp_path, capsys):
    moved = shutil.copytree(circles.parent, tmp_path / "moved")
    assert all(path.is_relative_to(moved) for path in Run.open(moved / "run").sources.taught)
    shutil.rmtree(moved / "demos")
    evaluation = evaluate(EvaluateConfig(moved / "run", episodes=1, code="0.5,0.5,0"))
    assert ([each.name for each in evaluation], evaluation.accuracy) == (["code 0.5,0.5,0"], [])
    assert "Accuracy is not measured" in capsys.readouterr().err
    assert len(replay_laps(ReplayConfig(moved / "run", video=tmp_path / "circles.mp4"))) == 3


def test_the_report_stands_alone_and_describes_each_code(trained):
    page = (trained.folder / "report.html").read_text()
    assert (page.count("<video"), page.count("<img"), page.count("<script"), page.count("://")) == (2, 3, 0, 0)
    sides = re.findall(r"<b>code \d</b> keeps \d\.\d m (left|right) of the middle, \d\d km/h", page)
    assert sorted(sides) == ["left", "right"]
    assert "refresh" not in page.split("<h2>")[0]


def test_a_stopped_run_has_a_report_so_far(circles, tmp_path, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Baseline, "update", stop)
    with pytest.raises(KeyboardInterrupt):
        train_driver(TrainConfig((circles,), out=tmp_path, latent=3))
    assert "training had not ended" in (tmp_path / "report.html").read_text()


def test_a_continuous_code_follows_a_line_that_varies_smoothly(tmp_path):
    demos = record_demos(RecordConfig("turn", "graded", 20, steps=50, seed=0, out=tmp_path / "demos"))
    config = TrainConfig(tuple(demos), out=tmp_path / "run", observe="sensors", latent=0, continuous=1, env_steps=600)
    run = train_driver(replace(config, batch_steps=300))
    (grading,) = evaluate(EvaluateConfig(run.folder, episodes=10)).continuous
    assert abs(grading.with_line) > 0.9
    numbers = [each.numbers[0] for each in label(LabelConfig(run.folder, out=tmp_path / "labels.csv")).values()]
    lines_m = [read_episode(path).telemetry["offset_m"][25:].mean() for path in demos]
    assert np.corrcoef(numbers, lines_m)[0, 1] * np.sign(grading.with_line) > 0.9


def test_a_code_without_demonstrations_is_called_unused(circles, tmp_path, capsys):
    path = episodes_in(circles)[0]
    copies = tuple(shutil.copy(path, tmp_path / f"{number}.h5") for number in range(3))
    run = train_driver(TrainConfig(copies, out=tmp_path / "run", latent=2, env_steps=200, batch_steps=200))
    assert run.unused_codes == [1]
    evaluate(EvaluateConfig(run.folder, episodes=1))
    assert capsys.readouterr().err.count("Code 1 is unused") == 2
    assert "unused: no demonstration" in (run.folder / "report.html").read_text()


def test_a_preset_gives_way_to_what_is_typed():
    typed = parse([TrainConfig], ["--preset", "paper", "--discovery", "--max-kl=0.03", "--networks", "small"])
    assert typed == TrainConfig(preset="paper", discovery=True, max_kl=0.03, networks="small")
    assert (typed.discovery, typed.max_kl, typed.backbone, typed.reward_speed) == (True, 0.03, "resnet50", 0)
    gail = parse([TrainConfig], ["demos", "--algo", "gail", "--critic", "wgan"])
    assert (gail.critic, gail.replay, gail.latent, gail.reward_collision, len(gail.demos)) == ("wgan", False, 0, 0, 1)


def test_the_papers_networks_train_and_label(project, tmp_path, monkeypatch):
    """On the default features and few updates, or it would take an hour."""
    monkeypatch.setattr(cloning, "MIN_UPDATES", 3)
    for learner in (tuning.ClippedCritic, tuning.SlowPosterior, Baseline):
        monkeypatch.setattr(learner, "batch", 4)
    paths = record_demos(RecordConfig("turn", "scripted", 2, steps=8, seed=0, out=tmp_path / "demos"))
    small = {"backbone": "resnet18", "resolution": "half", "cache": tmp_path / "features"}
    config = TrainConfig(tuple(paths), out=tmp_path / "run", preset="paper", env_steps=16, batch_steps=16, **small)
    run = train_driver(config)
    assert isinstance(run.policy, PaperPolicy)
    assert run.policy.std.tolist() == pytest.approx([0.06, 0.03, 0.03])
    assert run.policy.vector_gain.all()
    assert float(list(csv.DictReader(io.StringIO((run.folder / "metrics.csv").read_text())))[-1]["kl"]) > 0
    assert [len(each.step_styles) for each in label(LabelConfig(run.folder, out=tmp_path / "a.csv")).values()] == [8, 8]


def test_a_sweep_goes_on_after_a_stop_and_compare_sums_it_up(circles, tmp_path, capsys):
    settings = {"out": tmp_path / "sweep", "latent": 3, "algo": "bc", "episodes": 2, "vary": ("Discovery=true,false",)}
    first = sweep(SweepConfig((circles,), seeds=1, **settings))
    stamps = [path.stat().st_mtime_ns for run in first for path in run.folder.iterdir()]
    first[0].folder.with_name("seed-1").mkdir()
    (first[0].folder.with_name("seed-1") / UNFINISHED).touch()
    (shutil.copytree(first[0].folder, tmp_path / "stopped") / UNFINISHED).touch()
    assert [each.seeds for each in compare(CompareConfig((tmp_path,)))] == [[0], [0]]
    assert len(sweep(SweepConfig((circles,), seeds=2, **settings))) == 4
    assert stamps == [path.stat().st_mtime_ns for run in first for path in run.folder.iterdir()]

    capsys.readouterr()
    compare(CompareConfig((tmp_path,), format="csv", each_seed=True, plot=tmp_path / "curves.png"))
    rows = {(row["settings"], row["seeds"]): row for row in csv.DictReader(io.StringIO(capsys.readouterr().out))}
    assert float(rows[BASE, "0 1"]["holds_style"]) == 1 > float(rows[f"{BASE},discovery=false", "0 1"]["holds_style"])
    by_seed = [float(rows[BASE, seed]["step_accuracy"]) for seed in "01"]
    assert float(rows[BASE, "0 1"]["step_accuracy_low"]) == pytest.approx(mean_interval(by_seed).low)
    compare(CompareConfig((tmp_path,), format="latex"))
    assert r"{100.0\% (100.0\% to 100.0\%)}" in capsys.readouterr().out
    with pytest.raises(DriveError, match="other demonstrations"):
        sweep(SweepConfig(tuple(episodes_in(circles)[1:]), **settings))


def test_a_sweep_measures_what_it_can_and_compare_shows_the_baselines(circles, tmp_path, capsys):
    sweep(SweepConfig((circles,), out=tmp_path, seeds=1, algo="bc", episodes=1, baselines=True, vary=("latent=0,3",)))
    assert [set(each.measures) >= {"step_accuracy"} for each in compare(CompareConfig((tmp_path,)))] == [False, True]
    assert f"{BASE}: SVM" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ("critik=gan", "did you mean critic"),
        ("critic=wgan,best", "best"),
        ("critic", "lacks a value"),
        ("latent=2,11", "--latent must be"),
        ("seed=1,2", "no option to vary"),
    ],
)
def test_a_bad_grid_is_refused_before_any_training(circles, tmp_path, vary, message):
    with pytest.raises(DriveError, match=message):
        sweep(SweepConfig((circles,), out=tmp_path / "sweep", vary=(vary,)))
    assert not list(tmp_path.iterdir())


def test_bad_input_gets_one_line(learnt, project, tmp_path):
    assert "name episodes of its task" in refusal(f"drive-imitate label {learnt.folder} {project}/demos", tmp_path)
    with pytest.raises(DriveError, match="holds no posterior"):
        label(LabelConfig(FIXTURES / "v1/run", (project / "demos",), tmp_path / "labels.csv"))
    with pytest.raises(DriveError, match="part of discovery"):
        TrainConfig(latent="auto", discovery=False)
    with pytest.raises(DriveError, match="no algo called 'ppo'"):
        TrainConfig(algo="ppo")
    unstyled = shutil.copy(learnt.sources.held_out[0], tmp_path)
    with h5py.File(unstyled, "r+") as file:
        del file.attrs["style"]
    with pytest.raises(DriveError, match="no episode with a style"):
        evaluate(EvaluateConfig(learnt.folder, test_demos=(tmp_path,)))


@given(st.integers(0, 4), st.integers(0, 3), st.integers(0, 99))
def test_a_code_reads_back_as_it_is_shown(styles, continuous, seed):
    space = CodeSpace(np.full(styles, 1 / max(1, styles)), continuous)
    for code in (*space.examples(), *space.blends(), *space.draw(3, np.random.default_rng(seed))) if space.size else ():
        assert parse_code(describe_code(code, space).removeprefix("code "), space) == pytest.approx(code, abs=1e-3)


def test_continuous_numbers_come_after_a_colon():
    codes = [parse_code(text, CodeSpace(np.full(2, 0.5), 1)).tolist() for text in ("1", "1,0", "0.5,0.5:-1")]
    assert codes == [[0, 1, 0], [1, 0, 0], [0.5, 0.5, -1]]


@pytest.mark.parametrize("text", ["1.2", "0,0", "nan", ""])
def test_a_continuous_code_that_does_not_fit_is_refused(text):
    with pytest.raises(DriveError, match="1 number from -1 to 1"):
        parse_code(text, CodeSpace(np.zeros(0), 1))


def test_intervals_agree_with_worked_examples():
    assert share_interval([True] * 57 + [False] * 3) == pytest.approx((0.95, 0.8630, 0.9829), abs=1e-4)
    assert mean_interval([1, 2, 3]) == pytest.approx((2, 2 - 4.303 / 3**0.5, 2 + 4.303 / 3**0.5), abs=1e-3)
    _, low, high = step_share_interval([np.full(100, each % 2 == 0) for each in range(20)])
    assert high - low > 0.35  # 20 episodes' worth of doubt, not 2,000 steps'


def test_users_text_stays_text_in_tables():
    assert to_csv([{"name": "=1+1", "value": -1.5}]).splitlines()[1] == "'=1+1,-1.5"
    assert r"{\textbackslash{}input\{a\_b\} 5\%}" in to_latex([{"name": r"\input{a_b} 5%"}])
