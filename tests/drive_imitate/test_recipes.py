from dataclasses import asdict, fields

from hypothesis import given
from hypothesis import settings as at_most
from hypothesis import strategies as st

from drive_imitate import TrainConfig
from drive_imitate.hyperparameters import Hyperparameters
from drive_imitate.recipes import ALGORITHMS, Case, departures, recipe_for
from recorder.cli import option, parse
from tests.drive_imitate.support import hyper_with

CASES = st.builds(
    Case,
    st.sampled_from(["turn", "pass", "lap", "circles"]),
    st.sampled_from(["torcs", "gymnasium"]),
    st.sampled_from(["camera", "sensors", "state"]),
    st.integers(0, 1),
    st.integers(10, 1000),
    *[st.booleans()] * 4,
    st.just("half"),
)
OPTIONS = {
    "algo": st.sampled_from(ALGORITHMS[:5]),
    "preset": st.sampled_from(["default", "paper"]),
    "latent": st.sampled_from([0, 2, "auto"]),
    "reward_speed": st.sampled_from([0.0, 0.02, 1.0]),
    "env_steps": st.sampled_from([100, 6000, 360_000]),
    "critic": st.sampled_from(["wgan", "lsgan", "constant"]),
    "learn_on": st.sampled_from(["observation", "state"]),
    **dict.fromkeys(["teacher", "discovery", "warm_start"], st.booleans()),
}


@at_most(max_examples=300)
@given(CASES, st.fixed_dictionaries({}, optional=OPTIONS))
def test_a_recipe_is_whole_keeps_what_is_given_and_follows_from_its_departures(case, options):
    settings = asdict(hyper := recipe_for(case, options))
    assert None not in settings.values()
    assert settings.items() >= options.items()
    assert asdict(TrainConfig(**settings)).items() >= settings.items()
    assert departures(case, settings).keys() <= options.keys()
    assert recipe_for(case, departures(case, settings)) == hyper


def test_every_hyperparameter_can_be_typed_and_has_its_help():
    hyper, words = hyper_with(), []
    for each in fields(Hyperparameters):
        value, is_number = getattr(hyper, each.name), each.metadata["within"] and each.name != "seed"
        assert each.metadata["help"] and (each.metadata["unit"] or not is_number)
        if isinstance(value, bool):
            words.append(option(each.name if value else f"no_{each.name}"))
        else:
            words += [option(each.name), *map(str, value if isinstance(value, tuple) else [value])]
    assert asdict(parse([TrainConfig], words)).items() >= asdict(hyper).items()


def test_a_preset_gives_way_to_what_is_typed():
    typed = hyper_with(**parse([TrainConfig], ["--preset", "paper", "--discovery", "--max-kl=0.03"]).given)
    assert (typed.discovery, typed.max_kl, typed.backbone, typed.reward_speed) == (True, 0.03, "resnet50", 0)
    gail = hyper_with(algo="gail", critic="wgan")
    assert (gail.critic, gail.replay, gail.latent, gail.reward_collision) == ("wgan", False, 0, 0)
