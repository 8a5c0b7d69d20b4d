"""Short forms of the long checks in tools/."""

import random
import signal

from tools import fuzz, kill_commands, soak


def test_damaged_input_is_accepted_or_refused_in_one_line():
    for reader, outcomes in fuzz.fuzz(trials=25).items():
        assert outcomes.keys() <= {"accepted", "refused"}, reader


def test_killed_games_are_replaced_and_change_nothing():
    assert soak.kills(0.03) == {"kills": 3}


def test_other_tracks_and_cars_drive_and_draw():
    assert soak.everything(0.05) == {"tracks": 2, "cars": 1}


def test_resets_do_not_leak():
    memory_mb = soak.endurance(0.005)["memory_mb"]
    assert memory_mb[-1] - memory_mb[1] < 5


def test_a_killed_import_leaves_nothing_behind_and_can_be_run_again(tmp_path):
    kill_commands.prepare(tmp_path)
    (words,) = (each for each in kill_commands.COMMANDS if "import" in each)
    assert kill_commands.trials(tmp_path, words, [signal.SIGTERM, signal.SIGKILL], random.Random(1))
