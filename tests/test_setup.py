"""tools/make_venv.sh, in a scratch folder and with a PATH that holds only what each test puts there."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import environment

ROOT = Path(__file__).parents[1]
VERSION = (ROOT / ".python-version").read_text().strip()


@pytest.fixture
def clone(tmp_path):
    folder = tmp_path / "a clone"
    for name in ("tools", "shims", "bin"):
        (folder / name).mkdir(parents=True)
    for name in (".python-version", "tools/make_venv.sh"):
        shutil.copy(ROOT / name, folder / name)
    for name in ("bash", "dirname", "head", "rm", "mkdir", "ln"):
        (folder / "bin" / name).symlink_to(shutil.which(name))
    for name in (f"python{VERSION}", "python3"):
        write_program(folder / "shims" / name, "exit 127")  # as pyenv's do, for a version that it lacks
    return folder


def write_program(path, line):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


def make_venv(clone):
    variables = environment(PATH=f"{clone}/shims:{clone}/bin")
    return subprocess.run([clone / "tools/make_venv.sh"], env=variables, capture_output=True, text=True)


def venv_version(clone):
    return subprocess.check_output([clone / ".venv/bin/pip", "--version"], text=True).split()[-1].strip(")")


def test_a_broken_venv_is_replaced_and_a_good_one_is_kept(clone):
    (clone / f"bin/python{VERSION}").symlink_to(sys.executable)
    write_program(clone / ".venv/bin/python", "exit 1")
    (mark := clone / ".venv/.installed-test").touch()
    assert (make_venv(clone).returncode, venv_version(clone), mark.exists()) == (0, VERSION, False)
    mark.touch()
    assert (make_venv(clone).returncode, mark.exists()) == (0, True)


def test_uv_fetches_python_where_conda_fails(clone):
    write_program(clone / "bin/conda", "exit 1")
    fetched = ".python/cpython/bin"
    write_program(clone / "bin/uv", f"mkdir -p {fetched} && ln -s '{sys.executable}' {fetched}/python{VERSION}")
    assert (make_venv(clone).returncode, venv_version(clone)) == (0, VERSION)


def test_another_version_is_not_accepted_and_nothing_is_lost(clone):
    (clone / ".python-version").write_text("3.1\n")
    (clone / ".venv/bin").mkdir(parents=True)
    (python := clone / ".venv/bin/python").symlink_to(sys.executable)
    write_program(clone / ".venv/bin/pip", "exit 0")
    result = make_venv(clone)
    assert (result.returncode, python.exists()) == (1, True)
    assert "put python3.1 on PATH" in result.stderr
