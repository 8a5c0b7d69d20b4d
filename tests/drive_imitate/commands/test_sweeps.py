import csv
import io
import shutil
from dataclasses import replace

import pytest

from drive_imitate import CompareConfig, RecordConfig, SweepConfig, TrainConfig, compare, record_demos, sweep
from drive_imitate.commands.train import train
from drive_imitate.evaluation.intervals import mean_interval
from drive_imitate.runs.folders import UNFINISHED
from drive_imitate.runs.sealing import read_json
from recorder.folder import episodes_in
from tests.drive_imitate.support import BRIEF
from torcs_sim.errors import DriveError

pytestmark = pytest.mark.usefixtures("no_report")


BASE = "algo=bc,latent=3"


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


def test_what_is_stored_is_used_only_for_the_same_content(few_circles, tmp_path):
    tests = record_demos(RecordConfig("circles", episodes=3, seed=8, out=tmp_path / "test"))
    config = SweepConfig(
        (few_circles,), out=tmp_path / "sweep", seeds=1, episodes=1, algo="bc", test_demos=[tmp_path / "test"], **BRIEF
    )

    def tested():
        (run,) = sweep(config)
        return run.folder, read_json(run.folder / "evaluation.json")[0]["accuracy"][0]["episodes"]

    assert tested()[1] == 3
    tests[0].unlink()
    folder, episodes = tested()
    assert episodes == 2
    shutil.rmtree(folder)
    train(TrainConfig((few_circles,), out=folder, algo="bc", latent=3, **BRIEF))
    with pytest.raises(DriveError, match="began with another --latent"):
        sweep(config)


def test_runs_on_other_weights_are_not_taken_for_seeds(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "drive_imitate.commands.compare.stored_evaluation",
        lambda *_, **__: {"accuracy": [], "codes": [], "continuous": [], "settings": {"episodes": 0, "test_demos": []}},
    )
    for seed, digest in enumerate("aab"):
        folder = shutil.copytree(trained.folder, tmp_path / str(seed))
        replace(
            trained,
            folder=folder,
            settings=trained.settings | {"seed": seed},
            encoder=trained.encoder | {"weights_sha256": digest},
        ).write()
    assert [each.seeds for each in compare(CompareConfig((tmp_path,)))] == [[0, 1], [2]]
