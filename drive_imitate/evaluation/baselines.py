"""The other rows of the InfoGAIL paper's Table 1. Each gets the posterior's own inputs; the CNN gets the whole map."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import confusion_matrix
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from drive_imitate.algorithms.cloning import fit
from drive_imitate.data.steps import Steps, all_steps
from drive_imitate.data.trajectory import Trajectory
from drive_imitate.evaluation.driving import match_to_styles
from drive_imitate.evaluation.guesses import Example, Guess
from drive_imitate.hyperparameters import Hyperparameters
from drive_imitate.models.labeller import Labeller
from drive_imitate.models.policy import Policy
from drive_imitate.recipes import DEFAULTS
from recorder.console import with_progress

MIN_EPISODES = VALIDATE_EVERY = 5
MAX_STEPS = 8_000  # to fit on; an SVM's cost grows with the square of them
PCA_COMPONENTS = 1, 2, 4, 8, 16
SVM_PENALTIES, SVM_WIDTHS = (0.3, 1, 3, 10), (0.3, 1)
CNN_EPOCHS, HYPER = (4, 12), Hyperparameters(**DEFAULTS)  # it is fitted as a clone is


def guess_by_baselines(
    labeller: Labeller, known: Sequence[Example], test: Sequence[Example], styles: int, seed: int
) -> dict[str, Guess]:
    """Each is tuned on every fifth `known` episode, and then fitted to all of them."""
    validation = known[VALIDATE_EVERY - 1 :: VALIDATE_EVERY]
    training = [each for index, each in enumerate(known, 1) if index % VALIDATE_EVERY]
    rng, columns = np.random.default_rng(seed), test[0].inputs.shape[1]

    def fit_classic(model: Any, examples: Sequence[Example]) -> Callable[[Example], np.ndarray]:
        rows = np.concatenate([each.inputs for each in examples])
        chosen = rng.permutation(len(rows))[:MAX_STEPS]
        model = clone(model).fit(rows[chosen], _step_styles(examples)[chosen])
        return lambda example: model.predict(example.inputs)

    def fit_cnn(epochs: int, examples: Sequence[Example]) -> Callable[[Example], np.ndarray]:
        return _fit_cnn(labeller.policy, examples, styles, epochs, rng)

    def tuned(fit_one: Callable, settings: Sequence, supervised: bool) -> Guess:
        def validate(setting: Any) -> float:
            guessed = np.concatenate(list(map(fit_one(setting, training), validation)))
            counts = confusion_matrix(guessed, _step_styles(validation), labels=range(styles))
            return counts.trace() if supervised else sum(counts[pair] for pair in match_to_styles(counts).items())

        best = max(with_progress(settings, "Tuning", len(settings)), key=validate)
        return Guess.by_vote(list(map(fit_one(best, known), test)), supervised)

    k_means = KMeans(styles, n_init=5, random_state=seed)
    pcas = [make_pipeline(PCA(size, random_state=seed), k_means) for size in PCA_COMPONENTS if size <= columns]
    svms = [SVC(C=penalty, gamma=width / columns) for penalty, width in itertools.product(SVM_PENALTIES, SVM_WIDTHS)]
    commonest = int(np.bincount(_step_styles(known)).argmax())
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return {
            "chance": Guess.by_vote([np.full(len(each.trajectory), commonest) for each in test], supervised=True),
            "k-means": Guess.by_vote(list(map(fit_classic(k_means, known), test))),
            "PCA": tuned(fit_classic, pcas, supervised=False),
            "k-means on episodes": Guess(
                [], clone(k_means).fit(_means(known, labeller)).predict(_means(test, labeller)).tolist()
            ),
            "SVM": tuned(fit_classic, svms, supervised=True),
            "CNN": tuned(fit_cnn, CNN_EPOCHS, supervised=True),
        }


def _step_styles(examples: Sequence[Example]) -> np.ndarray:
    return np.concatenate([np.full(len(each.trajectory), each.style) for each in examples])


def _means(examples: Sequence[Example], labeller: Labeller) -> np.ndarray:
    """Of the features themselves, since whitening would bury a style among the faint components."""
    if labeller.policy.sees:
        return np.array([each.trajectory.features.mean(0, np.float32).ravel() for each in examples])
    return np.array([labeller.view(each.trajectory).mean(0).numpy() for each in examples])


def _fit_cnn(
    policy: Policy, examples: Sequence[Example], styles: int, epochs: int, rng: np.random.Generator
) -> Callable[[Example], np.ndarray]:
    """The small policy's network, with the action in the code's place, and a logit for each style as its output."""
    actions = len(policy.action_mean)
    network = Policy(policy.feature_mean.shape, len(policy.vector_mean), styles, actions)
    for name in ("feature_mean", "feature_gain", "vector_mean", "vector_gain"):
        setattr(network, name, getattr(policy, name))
    network.action_scale += 1

    def logits(steps: Steps) -> torch.Tensor:
        return network(steps.features, steps.vectors, policy.standard_actions(steps.actions))

    labelled: list[Trajectory] = [replace(each.trajectory, code=np.eye(styles)[each.style]) for each in examples]
    updates = epochs * max(1, sum(map(len, labelled)) // HYPER.cloning_batch)
    fit(
        network,
        labelled,
        lambda steps: torch.nn.functional.cross_entropy(logits(steps), steps.codes),
        updates,
        HYPER,
        rng,
    )
    return lambda example: logits(all_steps([example.trajectory], torch.device("cpu"))).argmax(1).numpy()
