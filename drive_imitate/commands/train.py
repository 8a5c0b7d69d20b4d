"""train-driver."""

from drive_imitate.config import TrainConfig
from drive_imitate.evaluation.finishing import require_a_lap
from drive_imitate.reporting.report import REPORT, Report
from drive_imitate.runs.folders import RUNS, is_finished, new_run_folder, require_unused
from drive_imitate.runs.run import Run
from drive_imitate.runs.writer import RunWriter
from drive_imitate.training.loop import run_stages
from drive_imitate.training.resolve import resolve, say_inputs
from drive_imitate.training.resuming import as_begun
from drive_imitate.training.world import load
from recorder.console import say, say_next
from recorder.files import require_writable


def train_driver(config: TrainConfig) -> Run:
    """Learn a policy, and return the run that holds it."""
    run = train(config)
    if run.spec.has_laps:
        require_a_lap(run, config)
    following = "drive-imitate evaluate" if run.spec.observe == "state" else "replay-laps"
    say_next(following if run.spec.can_drive else "drive-imitate label", run.folder if config.out else None)
    return run


def train(config: TrainConfig) -> Run:
    """For one of many runs, which need not be able to lap."""
    config = as_begun(config)
    resumed = config.out if config.resume else None
    if resumed and is_finished(resumed):
        say(f"{resumed} has finished already")
        return Run.open(resumed)
    if resumed:
        say(f"Resuming {resumed}")
    elif config.out:
        require_unused(config.out)
    require_writable(config.out or RUNS)

    plan = resolve(config)
    say_inputs(plan)
    with load(plan) as training:
        folder = resumed or new_run_folder(config.out, plan.spec.mode)
        with RunWriter(plan.describe(folder), bool(resumed)) as writer:
            run_stages(training, writer, report := Report(training, writer))
            training.close()  # the report films in games of its own
            report.finish()
            run = writer.finish()
    run.say_unused_codes()
    say(f"Wrote {run.folder}, with the policy of iteration {run.provenance['kept_iteration']}, and its {REPORT}")
    return run
