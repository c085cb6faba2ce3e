"""The paper's engine: Markov chain Monte Carlo."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxgp.arrays import safe_log
from jaxgp.learner import Learner
from jaxgp.mcmc.convergence import effective_sample_size, split_r_hat
from jaxgp.mcmc.global_proposal import MOST_CELLS, GlobalProposal
from jaxgp.mcmc.sampler import GibbsMetropolis, Sweep
from jaxgp.posterior import PointPosterior, Posterior
from jaxgp.solving.coordinates import NOISE
from jaxgp.solving.engine import Engine
from jaxgp.solving.joint import Joint
from jaxgp.status import Status
from jaxgp.trials import Trials

_MOST_R_HAT, _LEAST_SAMPLE_SIZE, _MOST_PROBABILITY_ERROR = 1.05, 100, 0.02
_NODES_PER_TYPE = 512


class MCMC(Engine):
    """Gibbs sampling of the type and Metropolis steps on any number of hyperparameters.

    Without `global_move` it is the paper's plain sampler, which can stay in one mode and gives no
    log evidence (NaN). The status is `NOT_CONVERGED` if R-hat is above 1.05, the effective sample
    size is below 100, or a type probability's standard error is above 0.02. The diagnostics are
    `r_hat`, `ess` and `probability_error`. Gradients reweight the draws, so those in a prior's
    bounds are wrong.

    Args:
        chains: The number of independent chains.
        warmup: The sweeps that each chain discards.
        draws: The sweeps that each chain keeps.
        proposals: The candidates that each Metropolis step weighs.
        global_move: Whether each sweep also proposes from the whole posterior.

    Examples:
        >>> trials = jaxgp.Trials.collapse([0.1, 0.5, 0.9], [0.2, 0.5, 0.8])
        >>> learner = jaxgp.paper_learner(mixture="L", noise=0.1)
        >>> posterior = jaxgp.MCMC().infer(learner, trials, key=jax.random.key(0))
        >>> posterior.type_probabilities.argmax().item()
        0
    """

    chains: int = eqx.field(default=4, static=True)
    warmup: int = eqx.field(default=200, static=True)
    draws: int = eqx.field(default=1000, static=True)
    proposals: int = eqx.field(default=4, static=True)
    global_move: bool = eqx.field(default=True, static=True)

    def __check_init__(self) -> None:
        for name, least in (("chains", 1), ("warmup", 0), ("draws", 4), ("proposals", 1)):
            if not isinstance(value := getattr(self, name), int) or value < least:
                raise ValueError(f"{name} must be a whole number from {least} up, not {value!r}.")

    def footprint(self, learner: Learner, stimuli: int, queries: int) -> int:
        matrices = 128 + 4 * self.chains * self.proposals
        kept = 32 * self.chains * self.draws
        return MOST_CELLS * (8 + stimuli // 4) + matrices * stimuli * (stimuli + queries) + kept

    @eqx.filter_jit
    def infer(
        self,
        learner: Learner,
        trials: Trials,
        *,
        key: PRNGKeyArray | None = None,
        cache: None = None,
    ) -> Posterior:
        if key is None:
            raise ValueError("MCMC needs a key, such as key=jax.random.key(0).")
        joint = Joint(learner, learner.remembered(trials))
        chain_key, thin_key = jax.random.split(key)
        kept = self._run(chain_key, jax.lax.stop_gradient(joint))
        diagnostics = _diagnose(kept)
        converged = diagnostics["r_hat"] <= _MOST_R_HAT
        converged &= diagnostics["ess"] >= _LEAST_SAMPLE_SIZE
        converged &= diagnostics["probability_error"] <= _MOST_PROBABILITY_ERROR

        positions, log_weights = _thin(thin_key, joint, kept)
        log_total = jax.nn.logsumexp(log_weights)
        log_weights -= log_total
        estimates = kept["log_evidence"]
        finite = jnp.all(jnp.isfinite(kept["log_likelihood"])) & jnp.isfinite(log_total)
        return PointPosterior(
            learner=learner,
            trials=joint.trials,
            type_probabilities=jnp.sum(jnp.exp(log_weights), axis=1),
            log_evidence=jax.nn.logsumexp(estimates) - jnp.log(estimates.size) + log_total,
            status=jnp.maximum(
                Status.NOT_CONVERGED.unless(converged), Status.NOT_FINITE.unless(finite)
            ),
            diagnostics=diagnostics,
            points=tuple(map(joint.nodes, range(len(positions)), positions, log_weights)),
        )

    def _run(self, key: PRNGKeyArray, joint: Joint) -> dict[str, Float[Array, "chains draws ..."]]:
        """Run all the chains, and give their draws after the warm-up."""
        kernel = GibbsMetropolis(
            joint, GlobalProposal(joint) if self.global_move else None, self.proposals
        )

        def sweep(state: Sweep, _: None) -> tuple[Sweep, dict[str, Array]]:
            state = kernel.sample(state, (), {})
            return state, {name: getattr(state, name) for name in kernel.default_fields}

        def chain(key: PRNGKeyArray) -> dict[str, Array]:
            # NumPyro's own loop keeps its last state in a cache, which leaks tracers under vmap.
            first = kernel.init(key, self.warmup, None, (), {})
            sweeps = jax.lax.scan(sweep, first, length=self.warmup + self.draws)[1]
            return {name: values[self.warmup :] for name, values in sweeps.items()}

        return jax.vmap(chain)(jax.random.split(key, self.chains))


def _diagnose(kept: dict[str, Array]) -> dict[str, Float[Array, ""]]:
    traces = jnp.concatenate([kept["position"], kept["log_likelihood"][..., None]], axis=2)
    # Rounding makes a likelihood that is constant, as with no trials, look like a stuck chain.
    traces = jnp.round(traces, 9)
    probabilities = kept["type_probabilities"]
    variances = jnp.var(probabilities, axis=(0, 1))
    errors = jnp.sqrt(variances / jax.vmap(effective_sample_size, 2)(probabilities))
    return {
        "r_hat": jnp.max(jax.vmap(split_r_hat, 2)(traces)),
        "ess": jnp.min(jax.vmap(effective_sample_size, 2)(traces)),
        "probability_error": jnp.max(jnp.where(variances < 1e-12, 0, errors)),
    }


def _thin(
    key: PRNGKeyArray, joint: Joint, kept: dict[str, Array]
) -> tuple[Float[Array, "types nodes coordinates"], Float[Array, "types nodes"]]:
    """Each type's draws, resampled systematically by the type's probability at them."""
    draws = kept["position"].reshape(-1, kept["position"].shape[-1])
    cumulative = jnp.cumsum(kept["type_probabilities"].reshape(len(draws), -1).T, axis=1)
    totals = cumulative[:, -1:]
    levels = (jnp.arange(_NODES_PER_TYPE) + jax.random.uniform(key)) / _NODES_PER_TYPE
    positions = draws[jax.vmap(jnp.searchsorted)(cumulative, totals * levels[None])]

    def log_joint(index: int) -> Float[Array, " nodes"]:
        given, own = joint.only(index), jnp.array([NOISE, *joint.places(index).values()])

        def one(position: Array) -> Array:
            return (given.log_likelihoods(position) + given.log_priors(position))[0]

        values = jax.lax.map(one, positions[index][:, own], batch_size=128)
        return values + joint.learner.log_type_prior[index]

    # Zero in value; its derivative is how each draw's weight follows the learner and the trials.
    density = jnp.stack([log_joint(index) for index in range(len(positions))])
    density = jnp.where(totals > 0, density, 0)
    return positions, safe_log(totals / len(draws) / _NODES_PER_TYPE) + (
        density - jax.lax.stop_gradient(density)
    )
