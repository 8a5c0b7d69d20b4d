"""The latent code: a one-hot part that picks a style, and then any continuous numbers, each from -1 to 1."""

from typing import NamedTuple

import numpy as np

EXAMPLE_VALUE = 0.8  # of a continuous number: near its end, with demonstrations still on both sides


def style_of(code: np.ndarray) -> int:
    """Of a code with no continuous numbers. The empty one has style 0."""
    return int(code.argmax()) if len(code) else 0


class CodeSpace(NamedTuple):
    prior: np.ndarray  # each style's share; empty without a one-hot part
    continuous: int = 0

    @property
    def discrete(self) -> int:
        return len(self.prior)

    @property
    def size(self) -> int:
        return self.discrete + self.continuous

    @property
    def evenly(self) -> CodeSpace:
        """With every style that has any demonstrations as likely as the next."""
        return self._replace(prior=np.sign(self.prior))

    def of(self, style: int, numbers: np.ndarray) -> np.ndarray:
        return np.hstack([self._one_hots[style], numbers]).astype(np.float32)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """A fair draw from the prior, spread as evenly over it as `count` codes can be."""
        shares = (np.arange(count) + rng.random()) / count
        styles = np.searchsorted(self.prior.cumsum() / self.prior.sum(), shares, "right")
        numbers = [rng.permutation(2 * shares - 1) for _ in range(self.continuous)]
        return np.column_stack([self._one_hots[styles], *numbers]).astype(np.float32)

    def for_validation(self, count: int) -> np.ndarray:
        """The same ones each time, with every style that is used among them."""
        return self.evenly.draw(max(count, self.discrete), np.random.default_rng(0))

    def examples(self) -> np.ndarray:
        """Each style, and then the commonest style near both ends of each continuous number."""
        styles = np.pad(self._one_hots, ((0, 0), (0, self.continuous)))
        axes = np.eye(self.size)[self.discrete :]
        ends = [styles[0] + side * EXAMPLE_VALUE * axis for axis in axes for side in (-1, 1)]
        return np.array([*styles, *ends], np.float32)

    def after(self, code: np.ndarray) -> np.ndarray:
        """The example that follows the one nearest to it."""
        examples = self.examples()
        return examples[(np.linalg.norm(examples - code, axis=1).argmin() + 1) % len(examples)]

    def blends(self) -> np.ndarray:
        """Mixtures of the first two styles, which training never drives."""
        if self.discrete < 2:
            return np.zeros((0, self.size), np.float32)
        first, second = self.examples()[:2]
        return np.array([first + share * (second - first) for share in (0.25, 0.5, 0.75)])

    @property
    def _one_hots(self) -> np.ndarray:
        """Without styles, one empty row."""
        return np.eye(max(1, self.discrete), self.discrete)
