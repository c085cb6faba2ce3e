"""The point-estimate engine: each type at its most probable hyperparameters."""

import itertools
from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jaxgp.learner import Learner
from jaxgp.posterior import PointPosterior, Posterior
from jaxgp.quadrature.engine import MOST_SHAPES, Quadrature, is_period
from jaxgp.quadrature.spectrum import shape_paths
from jaxgp.solving.coordinates import Position
from jaxgp.solving.engine import Engine
from jaxgp.solving.joint import Joint
from jaxgp.status import Status
from jaxgp.trials import Trials

_NEWTON_STEPS, _MOST_GAIN = 12, 1e-4
_LEAST_CURVATURE = 1e-3


class MAP(Engine):
    """Maximises each type's posterior density of log θ and log σ, from several starts at once.

    Types are weighed by their prior times their likelihood at that maximum, with no penalty for
    fitted hyperparameters, so `log_evidence` is an upper bound under log-uniform priors. The
    status is `NOT_CONVERGED` if the diagnostic `remaining_gain`, the nats that one more Newton
    step promises, is above 1e-4. Gradients follow the maximum as it moves.

    Args:
        starts: The number of starts for each type.
        steps: The most steps of each search.

    Examples:
        >>> trials = jaxgp.Trials.collapse([0.1, 0.5, 0.9], [0.2, 0.5, 0.8])
        >>> learner = jaxgp.paper_learner(mixture="L", noise=0.1)
        >>> round(jaxgp.MAP().infer(learner, trials).mean([0.5]).item(), 2)
        0.5
    """

    starts: int = eqx.field(default=16, static=True)
    steps: int = eqx.field(default=100, static=True)

    def __check_init__(self) -> None:
        for name in ("starts", "steps"):
            if not isinstance(value := getattr(self, name), int) or value < 1:
                raise ValueError(f"{name} must be a whole number from 1 up, not {value!r}.")

    def footprint(self, learner: Learner, stimuli: int, queries: int) -> int:
        of_grids = Quadrature(level=1).footprint(learner, stimuli, 0) if _needs_grid(learner) else 0
        return (16 * self.starts * stimuli + 8 * queries) * (stimuli + 16) + of_grids

    @eqx.filter_jit
    def infer(
        self,
        learner: Learner,
        trials: Trials,
        *,
        key: PRNGKeyArray | None = None,
        cache: None = None,
    ) -> Posterior:
        joint = Joint(learner, learner.remembered(trials))
        joints = [joint.only(index) for index in range(len(learner.types))]
        positions, gains = zip(*map(self._maximise, joints), strict=True)
        likelihoods = jnp.concatenate(list(map(Joint.log_likelihoods, joints, positions)))
        log_evidence = jax.nn.logsumexp(learner.log_type_prior + likelihoods)
        log_weights = learner.log_type_prior + likelihoods - log_evidence
        gain = jnp.max(jnp.where(learner.weights > 0, jnp.stack(gains), 0))
        finite = Status.NOT_FINITE.unless(jnp.isfinite(log_evidence))
        return PointPosterior(
            learner=learner,
            trials=joint.trials,
            type_probabilities=jnp.exp(log_weights),
            log_evidence=log_evidence,
            status=jnp.maximum(Status.NOT_CONVERGED.unless(gain <= _MOST_GAIN), finite),
            diagnostics={"remaining_gain": gain},
            points=tuple(
                each.nodes(0, position[None], log_weights[index, None])
                for index, (each, position) in enumerate(zip(joints, positions, strict=True))
            ),
        )

    def _maximise(self, joint: Joint) -> tuple[Position, Float[Array, ""]]:
        """The most probable position from several starts, and what one more step would gain."""
        frozen = jax.lax.stop_gradient(joint)
        lower, upper = frozen.bounds
        starts = lower[None] + (upper - lower)[None] * _latin_square(self.starts, len(lower))
        if _needs_grid(frozen.learner):
            starts = jnp.vstack([starts, _best_node(frozen)])
        ends, losses = jax.vmap(lambda start: self._descend(frozen, start))(starts)
        position, (free, inverse, gain) = _polish(frozen, ends[jnp.nanargmin(losses)])

        # A Newton step of length zero, whose derivative is that of the maximum.
        at_bound = jnp.where(position <= lower, *joint.bounds)
        position = jnp.where(free, position, at_bound)
        gradient = jax.grad(_loss(joint))(position)
        return position - inverse @ (gradient - jax.lax.stop_gradient(gradient)), gain

    def _descend(self, joint: Joint, start: Position) -> tuple[Position, Float[Array, ""]]:
        """The best position that Adam passes from one start, and its loss."""
        import optax  # Here, so that the other engines do not wait for it.

        # Gradients fall by orders of magnitude on the way, so Adam is given a short memory.
        optimiser = optax.adam(optax.cosine_decay_schedule(0.5, self.steps, 0.02), b1=0.6, b2=0.8)

        def step(state: tuple[Position, optax.OptState], _: None) -> tuple[tuple, tuple]:
            position, memory = state
            loss, gradient = jax.value_and_grad(_loss(joint))(position)
            change, memory = optimiser.update(gradient, memory)
            return (jnp.clip(position + change, *joint.bounds), memory), (position, loss)

        _, (path, losses) = jax.lax.scan(step, (start, optimiser.init(start)), length=self.steps)
        return path[jnp.nanargmin(losses)], jnp.nanmin(losses)


def _needs_grid(learner: Learner) -> bool:
    """Whether it has a period, whose narrow peak scattered starts would miss, and suits a grid."""
    paths = [shape_paths(each) for each in learner.types]
    return any(map(is_period, itertools.chain(*paths))) and max(map(len, paths)) <= MOST_SHAPES


def _best_node(joint: Joint) -> Position:
    """The heaviest node of one type's grid."""
    (nodes,) = Quadrature(level=1).infer(joint.learner, joint.trials).nodes()
    values = [nodes.noise, *(nodes.hyperparameters[path] for path in joint.places(0))]
    return jnp.clip(jnp.log(jnp.stack(values)[:, jnp.argmax(nodes.log_weights)]), *joint.bounds)


def _loss(joint: Joint) -> Callable[[Position], Float[Array, ""]]:
    return lambda position: -(joint.log_likelihoods(position) + joint.log_priors(position))[0]


Curvature = tuple[Bool[Array, " coordinates"], Float[Array, "coordinates coordinates"], Array]
"""The coordinates that no bound holds, the inverse Hessian over them, and the gain it promises."""


def _polish(joint: Joint, start: Position) -> tuple[Position, Curvature]:
    """Newton steps, each as long as is best among a few lengths. The last is only measured."""
    loss, (lower, upper) = _loss(joint), joint.bounds

    def step(position: Position, _: None) -> tuple[Position, tuple[Position, Curvature]]:
        hessian, gradient = jax.jacfwd(lambda at: (jax.grad(loss)(at),) * 2, has_aux=True)(position)
        held = ((position <= lower) & (gradient >= 0)) | ((position >= upper) & (gradient <= 0))
        free = joint.active[0] & ~held
        both = free[:, None] & free[None]
        values, vectors = jnp.linalg.eigh(jnp.where(both, hessian, 0))
        values = jnp.maximum(jnp.abs(values), _LEAST_CURVATURE)
        inverse = jnp.where(both, (vectors / values[None]) @ vectors.T, 0)
        change = inverse @ gradient
        lengths = jnp.array([1, 2, 0.5, 0.1, 0.01, 0])[:, None]
        tried = jnp.clip(position[None] - lengths * change[None], lower[None], upper[None])
        best = tried[jnp.nanargmin(jax.vmap(loss)(tried))]
        return best, (position, (free, inverse, gradient @ change / 2))

    _, history = jax.lax.scan(step, start, length=_NEWTON_STEPS)
    return jax.tree.map(lambda steps: steps[-1], history)


def _latin_square(count: int, axes: int) -> Float[np.ndarray, "count axes"]:
    """Fixed points in the unit cube that cover each axis evenly."""
    levels = np.tile((np.arange(count)[:, None] + 0.5) / count, (1, axes))
    return np.random.default_rng(0).permuted(levels, axis=0)
