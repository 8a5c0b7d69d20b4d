"""Stock TORCS as the Gymnasium environments Torcs/Turn-v0, Torcs/Pass-v0 and Torcs/Lap-v0."""

import gymnasium

for _mode in ("turn", "pass", "lap"):
    # With a vector_entry_point, make_vec would refuse wrappers and vector_kwargs.
    gymnasium.register(f"Torcs/{_mode.title()}-v0", entry_point="torcs_sim.env:TorcsEnv", kwargs={"mode": _mode})
