"""The researcher's posterior over a regression's coefficients and each person's deviations."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Array, Float
from numpyro.distributions import Distribution
from scipy.special import logit

from induce.estimation.formulas.regression import DesignMatrices, Regression
from induce.estimation.formulas.search import Solution
from induce.estimation.formulas.summary import ByPerson, Quantities, spreads
from induce.estimation.sampling.draws import marking_vague, summary_of
from induce.estimation.sampling.nuts import Sampling, confined, freed, log_prior
from induce.estimation.sampling.transition import Posterior
from induce.estimation.sampling.whole_likelihood import WholeLikelihood

_SDS_IN_RANGE = 2 * 1.96
_SAMPLES = ("chain", "draw")


class Sample(NamedTuple):
    """NUTS's draws for a regression. It serves as a `Belief` about the coefficients."""

    regression: Regression
    coefficients: Float[np.ndarray, "chains draws size"]
    deviations: Float[np.ndarray, "chains draws participants deviations"]
    log_likelihood: Float[np.ndarray, "chains draws units"]
    statistics: dict[str, np.ndarray]

    def about(self, quantities: Quantities) -> pd.DataFrame:
        values = quantities(self.coefficients)
        return summary_of(values).assign(p_positive=np.mean(values > 0, axis=(0, 1)))

    def about_plain(self, name: str) -> pd.DataFrame:
        return marking_vague(summary_of(self._plain(name)[..., None]), self.regression.scales[name])

    def own_values(self, name: str, fixed: ByPerson, random: ByPerson) -> pd.DataFrame:
        """A row for each person. Their errors and the group's offset each other in each draw."""
        regression = self.regression
        levels = self.coefficients[..., regression.places(name)] @ fixed.T
        levels += np.sum(random * self.deviations[..., regression.random_places(name)], axis=-1)
        return summary_of(regression.links[name].value(levels))

    def variables(self, participants: list[str]) -> xr.Dataset:
        """The draws under the names that a saved posterior has, with each term's label."""
        regression, labels = self.regression, {"participant": participants}
        found: dict[str, Any] = {name: (_SAMPLES, self._plain(name)) for name in regression.plain}
        for name, terms in regression.terms.items():
            labels[fixed := f"{name}_term"] = terms.fixed
            found[name] = (*_SAMPLES, fixed), self.coefficients[..., regression.places(name)]
            if places := regression.random_places(name):
                labels[random := f"{name}_random_term"] = terms.random
                sds = spreads(regression, self.coefficients)[..., places]
                found[f"{name}_spread"] = (*_SAMPLES, random), sds
                dimensions = (*_SAMPLES, "participant", random)
                found[f"{name}_deviation"] = dimensions, self.deviations[..., places]
        return xr.Dataset(found, labels)

    def _plain(self, name: str) -> Float[np.ndarray, "chains draws"]:
        place = self.regression.plain.index(name)
        return self.regression.scales[name]._value(self.coefficients[..., place])


def sample(solution: Solution, sampling: Sampling) -> Sample:
    """Chains that start scattered around the maximum."""
    conditions = solution.marginal.conditions
    whole = WholeLikelihood(conditions.likelihood, solution.marginal.cells.precision)
    known = conditions.regression, conditions.matrices, conditions.participant
    posterior = _Posterior(whole, dict(sampling.priors), *known)
    start = posterior.near(solution.coefficients[0], solution.people.means)
    records, statistics = sampling.run(posterior, start, conditions.likelihood)
    return Sample(conditions.regression, *records, statistics=statistics)  # type: ignore[misc]


class _Posterior(Posterior):
    """A point has an entry for each coefficient, in units of its prior's sd, and then everyone's u.

    A plain parameter's entry is for the logit of its position, and an sd's for its logarithm.
    """

    priors: dict[str, Distribution]
    regression: Regression = eqx.field(static=True)
    matrices: DesignMatrices
    participant: Any

    def near(self, coefficients: np.ndarray, means: np.ndarray) -> Float[np.ndarray, " size"]:
        centre, steps = self._axes()
        entries = np.linalg.solve(steps, coefficients - centre).clip(-3, 3)
        for place, (usual, width) in enumerate(self._logit_priors()):
            logits = logit(coefficients[place]).clip(usual - 3 * width, usual + 3 * width)
            name = self.regression.plain[place]
            entries[place] = (
                freed(logits, self.regression.scales[name], self.priors.get(name)) / width
            )
        entries[self._is_sd] = np.log(entries[self._is_sd].clip(0.1))
        return np.concatenate([entries, means.ravel()])

    def record(self, point: Float[Array, " size"]) -> tuple[Array, Array, Array]:
        regression, plain = self.regression, len(self.regression.plain)
        entries, u = jnp.split(point, [regression.size])
        centre, steps = self._axes()
        coefficients = centre + steps @ jnp.where(
            self._is_sd, jnp.exp(entries * self._is_sd), entries
        )
        for place, name in enumerate(regression.plain):
            known = regression.scales[name], self.priors.get(name)
            logits = confined(self._logits(entries)[place], *known)
            coefficients = coefficients.at[place].set(jax.nn.sigmoid(logits))
        u = u.reshape(-1 if regression.random else 1, len(regression.random))
        deviations = u @ regression.factor(coefficients).T
        its_deviations = deviations[self.participant * bool(regression.random)]
        positions = regression.positions(self.matrices.levels(coefficients, its_deviations), jnp)
        return coefficients, deviations, self.whole(coefficients[:plain], positions[:, plain:])

    def log_prior(self, point: Float[Array, " size"]) -> Float[Array, ""]:
        regression, plain = self.regression, len(self.regression.plain)
        entries, u = jnp.split(point, [regression.size])
        half_normal = entries - jnp.exp(2 * entries * self._is_sd) / 2
        total = jnp.sum(jnp.where(self._is_sd, half_normal, -(entries**2) / 2)[plain:])
        for name, centre in zip(regression.plain, self._logits(entries), strict=True):
            total += log_prior(centre, regression.scales[name], self.priors.get(name))
        return total - jnp.sum(u**2) / 2

    @property
    def _is_sd(self) -> np.ndarray:
        return np.append(
            np.zeros(len(self.regression.fixed), bool), np.equal(*self.regression.entries)
        )

    def _logit_priors(self) -> Float[np.ndarray, "plain 2"]:
        scales = (self.regression.scales[name] for name in self.regression.plain)
        return np.array([each._logit_prior for each in scales]).reshape(-1, 2)

    def _logits(self, entries: Array) -> Float[Array, " plain"]:
        return entries[: len(self.regression.plain)] * self._logit_priors()[:, 1]

    def _axes(self) -> tuple[Float[np.ndarray, " size"], Float[np.ndarray, "size size"]]:
        """The prior's centre, and its sd along each of the cube's axes.

        95% of the mean level's prior lies in the typical range. Each standardised term, and each
        spread between people, has a prior as wide.
        """
        regression = self.regression
        values = {name: regression.scales[name].typical[0] for name in regression.plain}
        values |= {name: it.value(np.mean(it.typical)) for name, it in regression.links.items()}
        steps = regression.basis * regression.typical_widths() / _SDS_IN_RANGE
        return regression.without_effects(values), steps
