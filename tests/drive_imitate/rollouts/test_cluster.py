"""Two real Ray nodes on loopback, in a network namespace that has nothing else."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import drive_imitate as di
from drive_imitate.commands.train import train
from drive_imitate.runs.metrics import read_metrics
from drive_imitate.runs.run import Run
from tests.drive_imitate.support import weights_of
from tests.support import FIXTURES, children_of, command_line, environment, read_proc, wait_for

pytestmark = pytest.mark.extras

ADDRESS = "127.0.0.2:6379"  # given 127.0.0.1, Ray would look for an outward address to use instead
TRAIN = "train-driver --env-steps 240 --batch-steps 240 --ray"


class Network:
    """Commands run inside the namespaces, whose every process ends with the first."""

    def __init__(self, folder):
        # With this file Ray takes the cluster to be known, and does not ask cloud providers' metadata servers.
        (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        self.variables = {
            "HOME": folder,
            "HF_HOME": os.environ.get("HF_HOME", Path.home() / ".cache/huggingface"),
            "RAY_USAGE_STATS_ENABLED": 0,
            "RAY_TMPDIR": "/dev/shm",
        }
        setup = "ip link set lo up && mount -t tmpfs ray /dev/shm && echo up && read -r _"
        isolate = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]
        self._holder = subprocess.Popen([*isolate, "sh", "-c", setup], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline() == b"up\n"
        (self.first,) = children_of(self._holder.pid)

    def start(self, command, folder, **variables):
        enter = ["nsenter", f"--target={self.first}", "--user", "--net", "--pid", "--mount", "--preserve-credentials"]
        variables = environment(**self.variables, **variables)
        with (folder / "said").open("w") as said:
            return subprocess.Popen([*enter, f"--wd={folder}", *command], env=variables, stdout=said, stderr=said)

    def run(self, words, folder, **variables):
        status = self.start(command_line(words), folder, **variables).wait(timeout=200)
        return status, (folder / "said").read_text()

    def add_node(self, folder, head=False, **variables):
        place = "--head --port 6379 --include-dashboard false" if head else f"--address {ADDRESS}"
        words = f"ray start {place} --node-ip-address 127.0.0.{2 if head else 3} --num-cpus 1 --disable-usage-stats"
        words += " --object-store-memory 200000000"
        status, said = self.run(words, folder, **variables)
        assert status == 0, said

    def processes(self, word):
        found, waiting = [], [self.first]
        while waiting:
            waiting += children_of(pid := waiting.pop())
            found += [pid] * (word in read_proc(Path(f"/proc/{pid}/cmdline")))
        return found

    def close(self):
        self._holder.communicate()


def assert_same(folder, run):
    assert (weights_of(other := Run.open(folder)), read_metrics(other)) == (weights_of(run), read_metrics(run))


@pytest.fixture
def network(tmp_path):
    network = Network(tmp_path)
    assert network.run("ray get-auth-token --generate", tmp_path)[0] == 0
    yield network
    network.close()


def test_two_nodes_give_the_local_result_even_when_one_is_lost(network, project, trained, tmp_path):
    network.add_node(tmp_path, head=True)
    (head,) = network.processes("raylet/raylet")
    network.add_node(tmp_path)
    (second,) = set(network.processes("raylet/raylet")) - {head}

    words = f"{TRAIN} {ADDRESS} {project}/demos/turn --cache {project}/features --out run"
    training = network.start(command_line(words), tmp_path)
    wait_for(lambda: len(network.processes("torcs_sim.engine")) == 2, seconds=120)
    os.kill(second, signal.SIGKILL)
    assert training.wait(timeout=200) == 0, (tmp_path / "said").read_text()

    said = (tmp_path / "said").read_text()
    assert "2 Ray nodes" in said
    assert "driving that episode again" in said
    assert_same(tmp_path / "run", trained)
    wait_for(lambda: not network.processes("torcs_sim.engine"))


def test_a_teacher_and_its_student_learn_laps_on_a_cluster_as_they_do_here(network, tmp_path):
    network.add_node(tmp_path, head=True)
    di.record_demos(di.RecordConfig("lap", "scripted", 2, 100, traffic=0, seed=0, out=tmp_path / "demos"))
    config = di.TrainConfig((tmp_path / "demos",), out=tmp_path / "here", observe="sensors", env_steps=600, workers=1)
    options = f"--config here/config.json --ray {ADDRESS} --out there"
    here = train(config)
    assert "1 Ray node" in network.run(f"train-driver {options}", tmp_path)[1]
    assert_same(tmp_path / "there", here)


def test_no_cluster_and_no_torcs_are_clear_errors(network, tmp_path):
    def refusal(address):
        status, said = network.run(f"drive-imitate evaluate {FIXTURES}/v1/run --ray {address}", tmp_path)
        assert status == 1
        assert said.count("\n") == 2, said
        return said

    assert f"no Ray cluster answers at {ADDRESS}" in refusal(ADDRESS)
    assert "has no port" in refusal("127.0.0.1")
    (elsewhere := tmp_path / "web").mkdir()
    network.start([sys.executable, "-m", "http.server", "--bind", "127.0.0.2", "7000"], elsewhere)
    assert "no Ray cluster answers" in refusal("127.0.0.2:7000")
    network.add_node(tmp_path, head=True)
    network.add_node(tmp_path, TORCS_LIB_DIR="/nowhere")
    assert "TORCS is not installed" in refusal(ADDRESS)
