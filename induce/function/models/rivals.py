"""Adapters for the trial-by-trial learners of `jaxgp`."""

import dataclasses
from typing import Any, ClassVar

from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

import jaxgp
from induce.function.episode import Episode, Model
from induce.model import Capability, Prediction
from induce.settings import option, parameter
from jaxgp.rivals.alm import INPUT_NODES
from jaxgp.rivals.hybrid import Family
from jaxgp.rivals.pole import EXPERTS

_LEARNS = Capability.GRADIENT | Capability.TRIAL_BY_TRIAL
_DELOSH = "DeLosh, Busemeyer & McDaniel (1997)"


def _answers(
    model: Model, learner: Any, episode: Episode, *family: str, ask: str = "predict", **extras: Any
) -> Any:
    """What a method of the `jaxgp` class of that name gives, at the model's settings."""
    own, taken = ({each.name for each in dataclasses.fields(it)} for it in (model, learner))
    configured = learner(*family, **{name: getattr(model, name) for name in own & taken})
    seen = None if episode.final else episode.seen
    return getattr(configured, ask)(
        episode.x, episode.y, episode.queries, seen=seen, mask=episode.mask, **extras
    )


class ChoicePrediction(Prediction):
    """The prediction of a learner that chooses among a few responses to each query."""

    choices: jaxgp.Choices

    def __init__(self, choices: jaxgp.Choices, *answers: Any, **extras: Any) -> None:
        super().__init__(*answers, **extras)
        self.choices = choices

    def sample(self, key: PRNGKeyArray) -> Float[Array, " q"]:
        return self.choices.sample(key)[0]

    def log_prob(
        self, responses: ArrayLike, jitter: ArrayLike, mask: ArrayLike = True
    ) -> Float[Array, ""]:
        return self.choices.log_prob(responses, jitter, mask)


def _chosen(choices: jaxgp.Choices) -> Prediction:
    return ChoicePrediction(choices, choices.mean, sd=choices.sd)


class _Associative(Model):
    source: ClassVar = _DELOSH

    input_gamma: float = parameter(
        500, 0.1, 1e5, "How narrowly a stimulus excites the inputs", typical=(10, 2000)
    )
    output_gamma: float = parameter(
        3125, 0.1, 1e5, "How narrowly feedback excites the outputs", typical=(30, 5000)
    )
    learning_rate: float = parameter(
        0.5, 1e-4, 1, "The share of an error that one trial corrects", typical=(0.02, 0.9)
    )

    def footprint(self, trials: int, stimuli: int, queries: int) -> int:
        return 6 * INPUT_NODES * (trials + queries)


class ALM(_Associative):
    """The associative learning model. `jaxgp.ALM` has its equations.

    Examples:
        >>> trials = pd.DataFrame({"x": [0, 2, 4, 3], "y": [0, 4, 8, None]})
        >>> model = induce.function.ALM()
        >>> induce.function.predict(trials, model)["n_seen"].item()
        3
    """

    capabilities: ClassVar = _LEARNS

    def predict(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        return Prediction(_answers(self, jaxgp.ALM, episode))


class EXAM(_Associative):
    """ALM, answering along a line through a stimulus that it retrieves. See `jaxgp.EXAM`.

    Examples:
        >>> trials = pd.DataFrame({"x": [0, 2, 4, 3], "y": [0, 4, 8, None]})
        >>> model = induce.function.EXAM()
        >>> induce.function.predict(trials, model)["n_seen"].item()
        3
    """

    capabilities: ClassVar = _LEARNS | Capability.DISTRIBUTION

    def predict(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        size = len(episode.design.stimuli)
        return _chosen(_answers(self, jaxgp.EXAM, episode, size=size))

    def footprint(self, trials: int, stimuli: int, queries: int) -> int:
        retrieval = stimuli * (INPUT_NODES + 8 * queries)
        return super().footprint(trials, stimuli, queries) + retrieval


class _Hybrid(Model):
    capabilities: ClassVar = _LEARNS
    source: ClassVar = "Griffiths, Lucas, Williams & Kalish (2008), section 2.3"
    reconstructed: ClassVar = True
    _family: ClassVar[Family]

    learning_rate: float = parameter(
        1, 1e-4, 100, "A trial corrects about rate / (1 + rate)", typical=(0.03, 3)
    )
    curvature_penalty: float = parameter(
        1e-5, 1e-10, 10, "The weight of the squared curvature", typical=(1e-7, 1e-2)
    )
    order: int = option(8, range(1, 33), "The highest degree or frequency, or the number of steps")

    def predict(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        return Prediction(_answers(self, jaxgp.Hybrid, episode, self._family))

    def footprint(self, trials: int, stimuli: int, queries: int) -> int:
        return 8 * (self.order + 1) * (trials + queries)


class PolynomialHybrid(_Hybrid):
    """A sum of polynomials, learned by penalised gradient descent.

    Examples:
        >>> trials = pd.DataFrame({"x": [0, 2, 4, 3], "y": [0, 4, 8, None]})
        >>> model = induce.function.PolynomialHybrid(order=4)
        >>> induce.function.predict(trials, model)["n_seen"].item()
        3
    """

    _family: ClassVar = "polynomial"


class FourierHybrid(_Hybrid):
    """A sum of sines and cosines, learned by penalised gradient descent.

    Examples:
        >>> trials = pd.DataFrame({"x": [0, 2, 4, 3], "y": [0, 4, 8, None]})
        >>> model = induce.function.FourierHybrid(order=4)
        >>> induce.function.predict(trials, model)["n_seen"].item()
        3
    """

    _family: ClassVar = "fourier"


class LogisticHybrid(_Hybrid):
    """A sum of logistic steps, learned by penalised gradient descent.

    Examples:
        >>> trials = pd.DataFrame({"x": [0, 2, 4, 3], "y": [0, 4, 8, None]})
        >>> model = induce.function.LogisticHybrid(order=4)
        >>> induce.function.predict(trials, model)["n_seen"].item()
        3
    """

    _family: ClassVar = "logistic"


class POLE(Model):
    """A population of linear experts, of which one answers. See `jaxgp.POLE`.

    Examples:
        >>> trials = pd.DataFrame({"x": [0, 2, 4, 3], "y": [0, 4, 8, None]})
        >>> model = induce.function.POLE()
        >>> induce.function.predict(trials, model)["n_seen"].item()
        3
    """

    capabilities: ClassVar = _LEARNS | Capability.DISTRIBUTION
    source: ClassVar = "Kalish, Lewandowsky & Kruschke (2004)"
    reconstructed: ClassVar = True

    specificity: float = parameter(
        5, 0.1, 1000, "How narrowly a stimulus excites the exemplars", typical=(1, 30)
    )
    shift_rate: float = parameter(
        500, 0.1, 1e5, "How far feedback shifts the experts' strengths", typical=(20, 2000)
    )
    learning_rate: float = parameter(
        10, 0.01, 100, "How fast the exemplars learn that shift", typical=(0.5, 20)
    )
    bias_rate: float = parameter(
        1, 0, 100, "How fast the experts' biases learn it", typical=(0.1, 5)
    )
    preference: float = parameter(3, 0, 100, "The initial bias towards y = x", typical=(0.5, 10))

    def predict(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        size = len(episode.design.stimuli)
        return _chosen(_answers(self, jaxgp.POLE, episode, size=size))

    def predict_mean(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        size = len(episode.design.stimuli)
        # Under the response model `draw`, the compiler keeps the choices too.
        choices = _answers(self, jaxgp.POLE, episode, size=size)
        return ChoicePrediction(choices, _answers(self, jaxgp.POLE, episode, ask="mean", size=size))

    def footprint(self, trials: int, stimuli: int, queries: int) -> int:
        return EXPERTS * (trials + 2 * stimuli + 4 * queries) + trials * (3 * stimuli + 2 * queries)
