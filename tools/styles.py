"""Train on 80 unlabelled scripted episodes with the default settings, and drive each code from 30 unseen starts.

The clone, before any driving, stands beside the full method. Run as `python -m tools.styles`.
"""

import argparse
from functools import partial

from recorder.console import show_table
from tools.experiment import remembered, row, scripted_demos, train_and_evaluate

STARTS = 30


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mode", choices=("turn", "pass"), default="turn")
    parser.add_argument("--driver", choices=("scripted", "keys"), default="scripted")
    parser.add_argument("--seeds", type=int, default=2)
    arguments, rows = parser.parse_args(), []
    demos = scripted_demos(arguments.mode, arguments.driver)
    for seed in range(arguments.seeds):
        for algo in ("bc", "infogail"):
            work = partial(train_and_evaluate, demos, STARTS, algo=algo, seed=seed)
            rows.append(row(algo, seed, remembered(f"styles/{demos.name}-{algo}-{seed}", work)))
    show_table(rows)


if __name__ == "__main__":
    main()
