"""The rule-based hybrids, reconstructed from section 2.3 of Griffiths et al. (2008)."""

import functools
from typing import Literal, get_args

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxgp.arrays import as_real
from jaxgp.kernels import Scalar
from jaxgp.rivals.training import FIRST_RESPONSE, Training

Family = Literal["polynomial", "fourier", "logistic"]


class Hybrid(eqx.Module):
    """A weighted sum f of rules from one family, learned by penalised gradient descent.

    Besides a constant, the rules are the Legendre polynomials on 0…1 up to degree `order`; or
    sin(kπx) and cos(kπx) for k up to `order`; or `order` logistic steps spread over 0…1.

    Each trial steps down ½(y − f(x))² + ½ `curvature_penalty` ∫₀¹ f″², with the gradient taken at
    the new weights, which is stable at any rate. The step size is `learning_rate` over the mean
    of the rules' sum of squares on 0…1. Before any trial f is 0.5.

    Args:
        family: `"polynomial"`, `"fourier"` or `"logistic"`.
        learning_rate: A trial corrects about rate / (1 + rate) of its error.
        curvature_penalty: The weight of the squared curvature.
        order: The highest degree or frequency, or the number of steps.

    Examples:
        >>> round(jaxgp.Hybrid("fourier").predict([0.3] * 30, [0.8] * 30, [0.3]).item(), 2)
        0.8
    """

    family: Family = eqx.field(static=True)
    learning_rate: Scalar = eqx.field(default=1.0, converter=as_real)
    curvature_penalty: Scalar = eqx.field(default=1e-5, converter=as_real)
    order: int = eqx.field(default=8, static=True)

    def __check_init__(self) -> None:
        if self.family not in get_args(Family):
            raise ValueError(f"A family is one of {get_args(Family)}, not {self.family!r}.")
        if not isinstance(self.order, int) or self.order < 1:
            raise ValueError(f"An order is a whole number from 1 up, not {self.order!r}.")

    @eqx.filter_jit
    def predict(
        self,
        x: ArrayLike,
        y: ArrayLike,
        queries: ArrayLike,
        *,
        seen: ArrayLike | None = None,
        mask: ArrayLike = True,
    ) -> Float[Array, " q"]:
        """The response to each query. The arguments are those of `ALM.predict`."""
        training = Training.of(x, y, queries, seen, mask)
        rules = functools.partial(_rules, self.family, self.order)
        nodes, shares = map(as_real, np.polynomial.legendre.leggauss(8 * self.order + 16))
        nodes, shares = (nodes + 1) / 2, shares[:, None] / 2
        rate = self.learning_rate / jnp.sum(shares * jax.vmap(rules)(nodes) ** 2)
        # Rotating the weights changes no step, and on these axes the penalty is diagonal.
        bends = jnp.sqrt(shares) * jax.vmap(jax.jacfwd(jax.jacfwd(rules)))(nodes)
        _, roots, axes = jnp.linalg.svd(bends, full_matrices=False)
        decay = 1 / (1 + rate * self.curvature_penalty * roots**2)

        def learn(before: Float[Array, " rules"], trial: tuple) -> tuple[Array, Array]:
            units, feedback, is_real = trial
            weights, step = decay * before, rate * decay * units
            weights += step * (feedback - jnp.sum(weights * units)) / (1 + jnp.sum(step * units))
            after = jnp.where(is_real, weights, before)
            return after, after

        def hidden(stimuli: Float[Array, " n"]) -> Float[Array, "n rules"]:
            return jnp.matmul(jax.vmap(rules)(stimuli), axes.T, precision="highest")

        first = FIRST_RESPONSE * axes[:, 0]
        _, later = jax.lax.scan(learn, first, (hidden(training.x), training.y, training.real))
        weights = jnp.vstack([first, later])[training.seen]
        return jnp.sum(weights * hidden(training.queries), axis=1)


def _rules(family: Family, order: int, x: Scalar) -> Float[Array, " rules"]:
    """Each hidden unit's value. The first is 1."""
    k = jnp.arange(1.0, order + 1)
    if family == "polynomial":
        terms = [jnp.ones_like(x), 2 * x - 1]
        for n in range(1, order):
            terms.append(((2 * n + 1) * terms[1] * terms[n] - n * terms[n - 1]) / (n + 1))
        others = jnp.sqrt(2 * k + 1) * jnp.stack(terms[1:])
    elif family == "fourier":
        others = jnp.concatenate([jnp.sin(jnp.pi * k * x), jnp.cos(jnp.pi * k * x)])
    else:
        # Logistic functions, centred on zero, each as wide as the gaps between them.
        others = jnp.tanh(order * x - k + 0.5)
    return jnp.concatenate([jnp.ones(1), others])
