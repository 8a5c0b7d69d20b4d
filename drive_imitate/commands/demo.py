"""drive-imitate demo."""

from dataclasses import fields, replace

from drive_imitate.commands.evaluate import evaluate
from drive_imitate.commands.replay import replay_laps
from drive_imitate.commands.train import train_driver
from drive_imitate.config import DemoConfig, EvaluateConfig, ReplayConfig, TrainConfig
from drive_imitate.runs.folders import new_run_folder
from drive_imitate.runs.run import Run
from feature_cache.config import MachineConfig
from recorder.config import RecordConfig
from recorder.console import say
from recorder.files import write_whole
from recorder.folder import episodes_in
from recorder.mp4 import side_by_side
from recorder.record import record_demos
from torcs_sim.tasks import Turn

RECORDINGS = {
    "lap": RecordConfig("lap", "scripted", 8, traffic=0, styles=2, start="grid", laps=1),
    "turn": RecordConfig("turn", "scripted", Turn.default_episodes),
}
ENV_STEPS = {"lap": 200_000, "turn": 3_600}
PLOTTED_STARTS = {"lap": 3, "turn": 5}


def demo(config: DemoConfig) -> Run:
    """The main commands, one after the other, on scripted driving."""
    machine = {each.name: getattr(config, each.name) for each in fields(MachineConfig)}
    mode, recording = config.mode, RECORDINGS[config.mode]
    demos, cache = config.out / "demos" / mode, config.out / "features"
    if (missing := (recording.episodes or 0) - len(episodes_in(demos))) > 0:
        record_demos(replace(recording, episodes=missing, seed=config.seed, out=demos, workers=config.workers))
    folder = new_run_folder(None, mode, config.out / "runs")
    run = train_driver(
        TrainConfig((demos,), out=folder, cache=cache, env_steps=ENV_STEPS[mode], seed=config.seed, **machine)
    )

    videos, both, plot = (
        [folder / f"code-{code}.mp4" for code in range(len(run.codes))],
        folder / "styles.mp4",
        folder / "paths.png",
    )
    for code, video in enumerate(videos):
        replay_laps(
            ReplayConfig(folder, code=str(code), video=video, camera="chase" if mode == "lap" else "road", **machine)
        )
    write_whole(both, side_by_side(videos))
    evaluate(EvaluateConfig(folder, episodes=PLOTTED_STARTS[mode], plot=plot, **machine))
    say(f"\nBoth styles, side by side: {both}\nA plot of their paths: {plot}")
    return run
