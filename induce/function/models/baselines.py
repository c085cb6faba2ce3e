"""Simple rules, which any learner should beat."""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

import jaxgp
from induce.function.episode import Episode, Model
from induce.model import Capability, Prediction, has_own_predict
from induce.settings import parameter
from jaxgp.kernels import Scalar
from jaxgp.rivals.training import FIRST_RESPONSE

_NEGLIGIBLE, _ROUNDING, _FAR = 1e-14, 1e-9, 1e30
_UPRIGHT = 1e-4
"""In radians. Rounding the stimuli of a symmetric U tilts its axis by less."""


class LastY(Model):
    """A baseline: the latest feedback, whatever the stimulus.

    Examples:
        >>> trials = pd.DataFrame({"x": [0, 2, 4, 3], "y": [0, 4, 8, None]})
        >>> model = induce.function.LastY()
        >>> induce.function.predict(trials, model)["mean"].round().item()
        8.0
    """

    capabilities: ClassVar = Capability.TRIAL_BY_TRIAL | Capability.SEVERAL_DIMENSIONS

    def predict(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        return Prediction(jnp.append(FIRST_RESPONSE, episode.y)[episode.seen])

    def footprint(self, trials: int, stimuli: int, queries: int) -> int:
        return 4 * (trials + queries)


class _Orderless(Model):
    """A rule on stimuli of one dimension, to which the order of the trials makes no difference."""

    def footprint(self, trials: int, stimuli: int, queries: int) -> int:
        return 8 * (trials + queries)

    def ignores_order(self) -> bool:
        return not has_own_predict(self)


class JoinedDots(_Orderless):
    """A baseline: straight lines between the stimuli's mean feedback, and flat beyond them.

    Examples:
        >>> trials = pd.DataFrame({"x": [0, 2, 4, 3], "y": [0, 4, 8, None]})
        >>> model = induce.function.JoinedDots()
        >>> induce.function.predict(trials, model)["mean"].round().item()
        6.0
    """

    def predict(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        return Prediction(_joined_dots(episode))


class Line(_Orderless):
    """A baseline: the least-squares line through all the trials.

    Examples:
        >>> trials = pd.DataFrame({"x": [0, 1, 2, 4], "y": [0, 3, 3, None]})
        >>> induce.function.predict(trials, induce.function.Line())["mean"].round(1).item()
        6.5
    """

    def predict(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        cloud = _Cloud.of(episode)
        return Prediction(cloud.line(cloud.slope, episode))


class PrincipalAxis(_Orderless):
    """A baseline: the line that is closest to the points at right angles, on a square display.

    Examples:
        >>> trials = pd.DataFrame({"x": [0, 1, 2, 3, 3], "y": [0, 2, 1, 3, None]})
        >>> model = induce.function.PrincipalAxis()
        >>> induce.function.predict(trials, model)["mean"].round(1).item()
        3.0
    """

    def predict(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        cloud = _Cloud.of(episode)
        angle = jnp.arctan2(2 * cloud.covariance, cloud.x_variance - cloud.y_variance) / 2
        # An upright axis is no function of x, so the line is then level.
        is_slanted = (jnp.abs(cloud.covariance) > _NEGLIGIBLE) & (jnp.cos(angle) > _UPRIGHT)
        slope = jnp.where(is_slanted, jnp.tan(angle), 0)
        return Prediction(cloud.line(slope, episode))


class DampedTrend(_Orderless):
    """A baseline: joined dots, continued beyond them by the least-squares slope as it fades.

    At a distance d past the last dot, the answer has moved by slope × r (1 − exp(−d / r)), where r
    is the `persistence`.

    Examples:
        >>> trials = pd.DataFrame({"x": [0, 1, 2, 10], "y": [0, 1, 2, None]})
        >>> model = induce.function.DampedTrend(persistence=0.1)
        >>> induce.function.predict(trials, model)["mean"].round(1).item()
        3.0
    """

    capabilities: ClassVar = Capability.GRADIENT

    persistence: float = parameter(
        0.3, 1e-3, 100, "The distance over which the slope falls to 37%", typical=(0.03, 1)
    )

    def predict(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        x, queries = episode.x[:, 0], episode.queries[:, 0]
        lowest = jnp.min(x, where=episode.mask, initial=_FAR)
        beyond = queries - jnp.clip(queries, lowest, jnp.max(x, where=episode.mask, initial=-_FAR))
        reach = -self.persistence * jnp.expm1(-jnp.abs(beyond) / self.persistence)
        trend = _Cloud.of(episode).slope * jnp.sign(beyond) * reach
        return Prediction(_joined_dots(episode) + trend)


class _Cloud(NamedTuple):
    """The means, variances and covariance of the training trials."""

    x: Scalar
    y: Scalar
    x_variance: Scalar
    y_variance: Scalar
    covariance: Scalar

    @staticmethod
    def of(episode: Episode) -> "_Cloud":
        weights = episode.mask / jnp.maximum(episode.mask.sum(), 1)
        x_mean, y_mean = weights @ episode.x[:, 0], weights @ episode.y
        x, y = episode.x[:, 0] - x_mean, episode.y - y_mean
        y_mean = jnp.where(episode.mask.any(), y_mean, FIRST_RESPONSE)
        return _Cloud(x_mean, y_mean, weights @ x**2, weights @ y**2, weights @ (x * y))

    @property
    def slope(self) -> Scalar:
        """The slope of least squares, or 0 where there is one stimulus."""
        return self.covariance / jnp.where(self.x_variance > _NEGLIGIBLE, self.x_variance, jnp.inf)

    def line(self, slope: Scalar, episode: Episode) -> Float[Array, " q"]:
        return self.y + slope * (episode.queries[:, 0] - self.x)


def _joined_dots(episode: Episode) -> Float[Array, " q"]:
    design = episode.design
    # Stimuli that differ only by rounding are one dot, which the first of them stands for.
    is_new = jnp.diff(design.stimuli[:, 0], prepend=-_FAR) > _ROUNDING
    dot = jax.lax.cummax(jnp.arange(len(is_new)) * is_new)
    trials = jaxgp.Trials.from_index(design.stimuli, dot[episode.shown], episode.y, episode.mask)
    is_shown = trials.weights > 0
    # Stimuli come in ascending order. One with no trials repeats the dot before it, or the first.
    places = jax.lax.cummax(jnp.where(is_shown, jnp.arange(len(dot)), jnp.argmax(is_shown)))
    line = jnp.interp(episode.queries[:, 0], design.stimuli[places, 0], trials.means[places])
    return jnp.where(is_shown.any(), line, FIRST_RESPONSE)
