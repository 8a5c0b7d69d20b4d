"""Stock TORCS as the Gymnasium environments Torcs/Turn-v0, Torcs/Pass-v0 and Torcs/Lap-v0."""

import gymnasium

for _mode in ("turn", "pass", "lap"):
    gymnasium.register(
        f"Torcs/{_mode.title()}-v0",
        entry_point="torcs_sim.env:TorcsEnv",
        vector_entry_point="torcs_sim.vector:TorcsVectorEnv",
        kwargs={"mode": _mode},
    )
