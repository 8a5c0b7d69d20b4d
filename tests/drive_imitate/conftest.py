import pytest

from drive_imitate import RecordConfig, TrainConfig, read_episode, record_demos, train_driver


@pytest.fixture(scope="session")
def circles(tmp_path_factory):
    """Circles in the numbers 15, 10 and 5."""
    folder = tmp_path_factory.mktemp("circles") / "demos"
    paths = record_demos(RecordConfig("circles", episodes=45, seed=3, out=folder))
    for style, surplus in (("large", 5), ("clockwise", 10)):
        for path in [each for each in paths if each.exists() and read_episode(each).style == style][:surplus]:
            path.unlink()
    return folder


@pytest.fixture(scope="session")
def learnt(circles):
    return train_driver(TrainConfig((circles,), out=circles.parent / "run", latent="auto", env_steps=1200))


@pytest.fixture(scope="session")
def few_circles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("few-circles")
    record_demos(RecordConfig("circles", "scripted", 12, 30, seed=0, out=folder))
    return folder


@pytest.fixture
def no_report(monkeypatch):
    """It is most of a short run's time."""
    for chore in ("_film", "_write"):
        monkeypatch.setattr(f"drive_imitate.reporting.report.Report.{chore}", lambda *_, **__: None)
