import re
import shutil

from drive_imitate import EvaluateConfig, TrainConfig, evaluate, train_driver
from drive_imitate.tables import to_csv, to_latex
from recorder.folder import episodes_in
from tests.drive_imitate.support import BRIEF, train_until


def test_the_report_stands_alone_and_describes_each_code(trained):
    page = (trained.folder / "report.html").read_text()
    assert (page.count("<video"), page.count("<img"), page.count("<script"), page.count("://")) == (2, 3, 0, 0)
    sides = re.findall(r"<b>code \d</b> keeps \d\.\d m (left|right) of the middle, \d\d km/h", page)
    assert sorted(sides) == ["left", "right"]
    assert "refresh" not in page.split("<h2>")[0]


def test_a_stopped_run_has_a_report_so_far(circles, tmp_path):
    train_until(1, TrainConfig((circles,), out=tmp_path, latent=3, **BRIEF))
    assert "training had not ended" in (tmp_path / "report.html").read_text()


def test_a_code_without_demonstrations_is_called_unused(circles, tmp_path, capsys):
    path = episodes_in(circles)[0]
    copies = tuple(shutil.copy(path, tmp_path / f"{number}.h5") for number in range(3))
    run = train_driver(TrainConfig(copies, out=tmp_path / "run", latent=2, env_steps=200, batch_steps=200, **BRIEF))
    assert run.unused_codes == [1]
    evaluate(EvaluateConfig(run.folder, episodes=1))
    assert capsys.readouterr().err.count("Code 1 is unused") == 2
    assert "unused: no demonstration" in (run.folder / "report.html").read_text()


def test_users_text_stays_text_in_tables():
    assert to_csv([{"name": "=1+1", "value": -1.5}]).splitlines()[1] == "'=1+1,-1.5"
    assert r"{\textbackslash{}input\{a\_b\} 5\%}" in to_latex([{"name": r"\input{a_b} 5%"}])
