import re
import shlex
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_python_examples_run(tmp_path):
    examples = [example for page in PAGES for example in blocks(page, "python") if "import " in example]
    printed = [subprocess.check_output([sys.executable, "-c", each], cwd=tmp_path, text=True) for each in examples]
    assert [each.split(")")[0] for each in printed if each] == ["(20, 1", "(110, 200, 3", "(3,"]


def test_every_command_in_the_docs_is_accepted(monkeypatch):
    """Each goes through its own program up to the work itself, which other tests do in short forms."""

    class Work:
        def __getattr__(self, function):
            return accepted.append

    programs, accepted = {each.name: each for each in entry_points(group="console_scripts")}, []
    monkeypatch.setattr("recorder.cli.importlib", SimpleNamespace(import_module=lambda _: Work()))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    lines = [
        shlex.split(line, comments=True) for page in PAGES for each in blocks(page, "sh") for line in each.split("\n")
    ]
    commands = [words for words in lines if words and words[0] in programs and words[0] not in ("pip", "ray")]
    for words in commands:
        monkeypatch.setattr(sys, "argv", words)
        programs[words[0]].load()()
    assert len(accepted) == len(commands) > 40


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
