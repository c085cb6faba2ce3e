"""The cognitive model: a prior over types of function, and over the noise in the feedback."""

from collections.abc import Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float
from numpyro.distributions import Distribution

from jaxgp.arrays import as_real, safe_log
from jaxgp.function_types import FunctionType
from jaxgp.priors import Prior, check_prior
from jaxgp.trials import Trials


class Learner(eqx.Module):
    """A mixture of Gaussian processes. An engine gives its posterior after some trials.

    `weights` are the types' prior probabilities, up to a factor. `noise` is a NumPyro prior on
    the standard deviation of the feedback around the function, or a number that fixes it.
    Without `count_repeats`, each distinct stimulus counts once, with its average feedback.

    Args:
        types: The kinds of function that it entertains.
        weights: One for each type.
        noise: σ, or its prior.
        count_repeats: Whether a repeated trial is further evidence.

    Examples:
        >>> line = jaxgp.FunctionType("line", jaxgp.Linear())
        >>> level = jaxgp.FunctionType("level", jaxgp.Constant())
        >>> jaxgp.Learner([line], [1], noise=0.1).with_type(level, 0.25).weights.tolist()
        [0.75, 0.25]
    """

    types: tuple[FunctionType, ...]
    weights: Float[Array, " types"]
    noise: Prior
    count_repeats: bool = eqx.field(static=True)

    def __init__(
        self,
        types: Sequence[FunctionType],
        weights: ArrayLike | Sequence[ArrayLike],
        noise: Distribution | ArrayLike,
        *,
        count_repeats: bool = True,
    ) -> None:
        self.types = tuple(types)
        self.weights = jnp.asarray(weights, dtype=float)
        self.noise = noise if isinstance(noise, Distribution) else as_real(noise)
        self.count_repeats = count_repeats
        check_prior("noise", self.noise)
        if len(set(self.names)) != len(self.types):
            raise ValueError(f"Each type needs a name of its own: {self.names}.")
        if not self.types or self.weights.shape != (len(self.types),):
            raise ValueError("A learner needs at least one type, and one weight for each.")
        if not isinstance(self.weights, jax.core.Tracer):
            known = np.asarray(self.weights)
            if not (np.all(known >= 0) and 0 < known.sum() < np.inf):
                raise ValueError(f"Weights must be 0 or more, and not all 0: {known}.")

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.types)

    @property
    def log_type_prior(self) -> Float[Array, " types"]:
        return safe_log(self.weights) - jnp.log(jnp.sum(self.weights))

    def with_type(self, function_type: FunctionType, probability: ArrayLike) -> "Learner":
        """This learner with one more type; the others share what probability is left."""
        share = as_real(probability)
        weights = jnp.append((1 - share) * self.weights / jnp.sum(self.weights), share)
        types = (*self.types, function_type)
        return Learner(types, weights, self.noise, count_repeats=self.count_repeats)

    def remembered(self, trials: Trials) -> Trials:
        """The trials as this learner counts them."""
        return trials if self.count_repeats else trials.once_each()
