"""A distribution over responses that may have several modes, as POLE's and the experts' do."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.scipy.stats import norm
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from jaxgp.arrays import as_real
from jaxgp.kernels import Scalar


class Choices(eqx.Module):
    """The responses that a learner may give to each query. It chooses afresh for each.

    Args:
        values: The possible responses, with a row for each query.
        log_probabilities: The log probability of each.
        variances: The variance around each, if any.

    Examples:
        >>> coin = jaxgp.Choices(jnp.array([[0.0, 1.0]]), jnp.log(jnp.array([[0.5, 0.5]])))
        >>> round(coin.mean.item(), 6), round(coin.sd.item(), 6)
        (0.5, 0.5)
    """

    values: Float[Array, "q k"]
    log_probabilities: Float[Array, "q k"]
    variances: Float[Array, "q k"] | None = None
    """Those of normal distributions around the values, if they are not exact."""

    @property
    def mean(self) -> Float[Array, " q"]:
        return jnp.sum(jnp.exp(self.log_probabilities) * self.values, axis=1)

    @property
    def sd(self) -> Float[Array, " q"]:
        squares = (self.values - self.mean[:, None]) ** 2 + self._variances
        variance = jnp.sum(jnp.exp(self.log_probabilities) * squares, axis=1)
        return jnp.where(variance == 0, 0, jnp.sqrt(jnp.where(variance == 0, 1, variance)))

    def sample(self, key: PRNGKeyArray, count: int = 1) -> Float[Array, "count q"]:
        # One number per query, so that padding changes no draw.
        totals = jnp.cumsum(jnp.exp(self.log_probabilities), axis=1)[None]
        levels = jax.random.uniform(key, (len(self.values), count)).T[..., None] * totals[..., -1:]
        at = jnp.arange(len(self.values))[None], jnp.sum(totals <= levels, axis=2)
        if self.variances is None:
            return self.values[at]
        normals = jax.random.normal(jax.random.fold_in(key, 1), (len(self.values), count)).T
        return self.values[at] + jnp.sqrt(self.variances[at]) * normals

    def log_prob(self, responses: ArrayLike, jitter: ArrayLike, mask: ArrayLike = True) -> Scalar:
        """The joint density of the unmasked responses, each a choice plus noise of sd `jitter`."""
        if (shape := as_real(responses).shape)[1:]:
            raise ValueError(f"Give one response for each query, and not the shape {shape}.")
        kept = jnp.asarray(mask, bool)
        given = jnp.where(kept, as_real(responses), 0)[:, None]
        sds = jnp.sqrt(as_real(jitter) ** 2 + self._variances)
        terms = self.log_probabilities + norm.logpdf(given, self.values, sds)
        return jnp.sum(jnp.where(kept, jax.nn.logsumexp(terms, axis=1), 0))

    @property
    def _variances(self) -> ArrayLike:
        return 0.0 if self.variances is None else self.variances
