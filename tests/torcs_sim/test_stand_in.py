"""The stand-in, as forks of gym-torcs launch it. Each test has its own network and sees only its own processes."""

import subprocess
import sys

from tests.support import OWN_NETWORK, command_line

APART = [OWN_NETWORK[0], "--pid", "--fork", "--kill-child", "--mount-proc", *OWN_NETWORK[1:]]
SERVE = command_line("drive-imitate serve-scr")
FORK = f"""
import os, re, socket, subprocess, sys
SERVE = {SERVE!r}

def join(port):
    link = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    link.settimeout(0.1)
    for _ in range(600):
        link.sendto(b"SCR", ("127.0.0.1", port))
        try:
            assert link.recv(99).startswith(b"***identified***")
        except TimeoutError:
            continue
        link.connect(("127.0.0.1", port))
        link.settimeout(60)
        return link

def read(link, sensor="curLapTime"):
    return float(re.search(sensor + r" ([-.0-9]+)", link.recv(65535).decode())[1])

def clock(link):
    first_s = read(link)
    link.send(b"(accel 1)")
    return first_s, read(link)

CHAMPIONSHIP, GYM_TORCS = (-0.982, -0.962), (0, 0.2)
"""
RACE_FILE = """<params name="race"><section name="Tracks"><section name="1"><attstr name="name" val="corkscrew"/>
</section></section><section name="Drivers">{}</section></params>"""
DRIVER = '<section name="{0}"><attnum name="idx" val="{0}"/><attstr name="module" val="scr_server"/></section>'


def run_fork(script, folder, *options):
    (folder / "fork.py").write_text(FORK)
    command = [*APART, *SERVE, *options, "--", sys.executable, "-c", f"from fork import *\n{script}"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=200)
    assert result.returncode == 0, result.stderr


def test_it_relaunches_by_name_on_either_port_whatever_python_its_launcher_has(tmp_path):
    (tmp_path / "old").mkdir()
    for module in "numpy", "json", "sitecustomize":
        (tmp_path / f"old/{module}.py").write_text("raise SystemExit('built for another Python')")
    script = """
os.environ.update(PYTHONPATH="old", PYTHONHOME="old", TORCS_DATA_DIR="old")
old = subprocess.Popen(["torcs", "-nofuel", "-t", "100000"])
assert clock(join(3101)) == GYM_TORCS
assert subprocess.check_output(["pgrep", "-x", "torcs"]).split() == [b"%d" % old.pid]
old.kill()
new = subprocess.Popen(["torcs", "-rechum 0"])
assert clock(join(3001)) == CHAMPIONSHIP
assert os.system("pkill torcs && xte 'key Return'") == new.wait(60) == 0
assert os.system("pkill no-such-name") != 0
said = subprocess.run(["torcs", "-raceconfig", "none.xml"], capture_output=True, text=True)
assert said.returncode == 1 and "none.xml cannot be read" in said.stderr
"""
    run_fork(script, tmp_path)


def test_two_at_once_leave_each_other_alone(tmp_path):
    script = """
second = subprocess.run([*SERVE, "--", "touch", "began"], capture_output=True, text=True)  # before any game listens
assert "choose another with --port" in second.stderr and not os.path.exists("began")
os.system("torcs &")
assert clock(link := join(3101)) == GYM_TORCS
other = "from fork import *; os.system('pkill torcs; torcs &'); assert clock(join(3102)) == GYM_TORCS"
subprocess.run([*SERVE, "--port", "3102", "--", sys.executable, "-c", other], check=True)
link.send(b"(accel 1)")
assert read(link) == 0.4
"""
    run_fork(script, tmp_path, "--port", "3101")


def test_a_race_file_seats_its_clients_on_their_own_ports(tmp_path):
    (tmp_path / "races").mkdir()
    (tmp_path / "races/two.xml").write_text(RACE_FILE.format(DRIVER.format(3) + DRIVER.format(1)))
    script = """
subprocess.Popen(["torcs", "-r", "two.xml"], cwd="races")
links = join(3004), join(3002)
assert [round(read(link, "distFromStart")) for link in links] == [3598, 3591]
"""
    run_fork(script, tmp_path)
