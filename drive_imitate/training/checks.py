"""Settings that cannot work, and settings that would do nothing."""

from collections.abc import Collection, Iterator
from dataclasses import fields

from drive_imitate import hyperparameters as groups
from drive_imitate.driving.rewards import ADDED_REWARDS
from drive_imitate.env_spec import EnvSpec
from drive_imitate.hyperparameters import Hyperparameters
from drive_imitate.models.critic import CRITICS
from drive_imitate.recipes import BCO_STAGES, Case
from drive_imitate.training.stages import STAGES
from feature_cache.recipe import BACKBONES
from recorder.cli import option
from recorder.console import say
from torcs_sim.errors import DriveError, require_known


def require_possible(hyper: Hyperparameters, case: Case) -> None:
    require_known("backbone", hyper.backbone, BACKBONES)
    require_known("critic", hyper.critic, CRITICS)
    for name in hyper.rewards:
        require_known("reward", name, ADDED_REWARDS)
    for name in hyper.stages:
        require_known("stage", name, STAGES)
    for is_broken, complaint in _rules(hyper, case):
        if is_broken:
            raise DriveError(complaint)


def say_ignored(hyper: Hyperparameters, spec: EnvSpec, typed: Collection[str]) -> None:
    said: set[str] = set()
    for is_idle, reason, *settings in _idle(hyper, spec):
        names = [name for each in settings for name in (each.split() if isinstance(each, str) else _names(each))]
        if is_idle and (ignored := [name for name in names if name in typed and name not in said]):
            say(f"Ignoring {', '.join(map(option, ignored))}: {reason}")
            said.update(ignored)


def _rules(hyper: Hyperparameters, case: Case) -> Iterator[tuple[object, str]]:
    on_state, is_paper, stages = hyper.learn_on == "state", hyper.networks == "paper", hyper.stages
    yield (
        hyper.reads_actions and not case.has_actions,
        f"{hyper.algo} needs actions, and most of the episodes have none: use --algo gaifo or bco",
    )
    yield (
        not hyper.reads_actions and (hyper.past_actions or is_paper or hyper.noisy_demonstrations),
        f"{hyper.algo} sees no actions: leave --past-actions, --networks, --preset and --noisy-demonstrations out",
    )
    yield (
        not (case.can_drive or hyper.reads_actions),
        f"{hyper.algo} learns by driving: import the demonstrations again with a --track to drive on",
    )
    yield (
        case.observe == "camera" and not case.has_aux and case.simulator != "torcs",
        f"pictures alone are learnt from only in TORCS itself, not {case.simulator}: keep their aux",
    )
    yield (
        hyper.latent == "auto" and not hyper.discovery,
        "--latent auto is part of discovery: add --discovery, or give a number",
    )
    yield is_paper and case.observe != "camera", "the paper's networks need the camera: add --networks small"
    yield (
        on_state and not case.is_placed,
        "these are no laps whose sensors show where the car was: leave --learn-on out",
    )
    yield (
        on_state
        and (
            is_paper
            or hyper.continuous
            or hyper.algo == "bco"
            or hyper.noisy_demonstrations
            or (hyper.latent and not hyper.discovery)
        ),
        "--learn-on state takes none of --networks paper, --continuous, --no-discovery, --noisy-demonstrations "
        "and --algo bco: leave one side out",
    )
    yield (
        hyper.teacher and (hyper.rewards or not on_state),
        "a teacher is for laps that are learnt on the state, with no rewards of your own: leave --teacher out",
    )
    yield (
        stages[:1] != (first := ("discover-laps" if on_state else "discover",))
        or hyper.teacher != ("distil" in stages),
        f"--stages must begin with {first[0]}, and have distil just if there is a --teacher",
    )
    yield len(stages) < 2, "nothing would be learnt: leave --no-warm-start out, or give more --stages"
    others = set(stages[1:]) & {"discover", "discover-laps", *(BCO_STAGES if on_state else ())}
    others |= set(stages) & {"bco" if case.observe == "camera" and not case.has_aux else "video-bco"}
    yield others, f"the stage {', '.join(others)} does not suit these demonstrations, or that place: leave --stages out"
    has_bco = not BCO_STAGES.isdisjoint(stages)
    yield has_bco != bool(hyper.bco_share), "--bco-share must be above 0 just if BCO is among the stages: leave it out"
    yield "clone" in stages and not hyper.reads_actions, "there are no actions to clone: leave that stage out"
    yield (
        min(len(hyper.policy_widths), len(hyper.teacher_widths)) < 2,
        "a policy has at least two dense layers: give more widths",
    )
    yield hyper.switches[0] > hyper.switches[1], "--switches takes the fewest, and then the most"


def _idle(hyper: Hyperparameters, spec: EnvSpec) -> Iterator[tuple]:
    """Whether some settings have no effect, why not, and then those settings."""
    stages, imitation = set(hyper.stages), (groups.Imitation, groups.Adversary, groups.Trpo, groups.Ppo)
    bco = stages & BCO_STAGES
    yield (
        spec.observe != "camera",
        "the policy does not use the camera",
        groups.Features,
        "weights precision cache trusted_pictures",
    )
    yield spec.observe != "camera", "only the camera comes with aux", "past_actions"
    yield hyper.teacher, "a teacher's student sees all of aux", "past_actions"
    yield not (bco or "imitate" in stages), "this run does not drive", "env_steps", groups.Validating, groups.Rewards
    yield "imitate" not in stages, "this run has no adversarial stage", *imitation, "info_weight"
    yield hyper.optimiser != "trpo", "the optimiser is not TRPO", groups.Trpo
    yield hyper.optimiser != "ppo", "the optimiser is not PPO", groups.Ppo
    yield (
        hyper.critic == "constant",
        "the critic is constant",
        "critic_batch critic_updates critic_learning_rate slope_penalty critic_clip",
    )
    yield not (hyper.latent or hyper.continuous), "there is no code", groups.Information, "code_gain"
    yield hyper.latent != "auto", "there is no --latent auto", "style_cost"
    yield spec.observe == "state", "the demonstrations hold states", "observe"
    yield hyper.learn_on != "state", "this run does not learn laps on the state", groups.Laps
    yield not stages & {"distil", "video-bco"}, "there is no teacher", groups.Distillation, "teacher_widths"
    yield not bco, "this run has no BCO", groups.Bco
    yield not (bco or "clone" in stages), "nothing is cloned", groups.Cloning
    yield not (bco or hyper.reads_actions), "there are no actions to clone", "cloning_weight"
    yield hyper.critic != "wgan", "the critic is not wgan", "critic_clip"
    yield (
        hyper.critic == "gan" or (hyper.critic == "wgan" and hyper.critic_clip),
        "this critic has none",
        "slope_penalty",
    )
    yield not spec.has_paths, "this environment has no road", "reward_collision reward_off_road near_miss_share"
    yield not spec.ends_at_goal, "the demonstrations do not end at a goal", "reward_goal"
    yield not hyper.anneal, "there is no --anneal", "last_noise"
    yield not hyper.replay, "there is no --replay", "replay_batches"
    yield not hyper.early_stopping, "there is no --early-stopping", "patience"


def _names(group: type) -> list[str]:
    return [each.name for each in fields(group)]
