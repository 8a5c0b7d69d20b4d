import shutil

import numpy as np
import pytest

from drive_imitate import EvaluateConfig, RecordConfig, evaluate, record_demos
from drive_imitate.evaluation.intervals import mean_interval, share_interval, step_share_interval
from torcs_sim.errors import DriveError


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
    assert "Leaving out 24 episodes with the driving of one in training" in capsys.readouterr().err
    again = record_demos(RecordConfig("circles", episodes=45, steps=90, seed=3, out=tmp_path / "same-seed"))
    repeated = [again[int(path.stem)] for path in learnt.sources.taught[:3]]
    copied = shutil.copy(learnt.sources.taught[5], tmp_path / "copy.h5")
    with pytest.raises(DriveError, match="has not learnt from"):
        evaluate(EvaluateConfig(learnt.folder, episodes=0, test_demos=(*repeated, copied)))


def test_intervals_agree_with_worked_examples():
    assert share_interval([True] * 57 + [False] * 3) == pytest.approx((0.95, 0.8630, 0.9829), abs=1e-4)
    assert mean_interval([1, 2, 3]) == pytest.approx((2, 2 - 4.303 / 3**0.5, 2 + 4.303 / 3**0.5), abs=1e-3)
    _, low, high = step_share_interval([np.full(100, each % 2 == 0) for each in range(20)])
    assert high - low > 0.35  # 20 episodes' worth of doubt, not 2,000 steps'
    assert mean_interval([1, 2, 600], lowest=0).low == 0
