"""A kind of function that a learner entertains: a mean, a kernel and priors."""

import operator
from collections.abc import Callable, Mapping

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float
from numpyro.distributions import Distribution

from jaxgp.arrays import as_points, as_real
from jaxgp.kernels import Kernel, Point, Scalar
from jaxgp.priors import check_prior


class LinearMean(eqx.Module):
    """intercept + slope × the average of the stimulus's dimensions.

    Args:
        intercept: The mean at zero.
        slope: Its rise over one unit.

    Examples:
        >>> jaxgp.LinearMean(1.0, -1.0)(jnp.array([0.25])).item()
        0.75
    """

    intercept: Scalar = eqx.field(default=0.0, converter=as_real)
    slope: Scalar = eqx.field(default=0.0, converter=as_real)

    def __call__(self, x: Point) -> Scalar:
        return self.intercept + self.slope * jnp.mean(x)


class FunctionType(eqx.Module):
    """A Gaussian process whose kernel may have unknown hyperparameters.

    `priors` maps a field of the kernel to a NumPyro distribution over positive numbers. In a sum
    or product the key is a path, such as `"right.length"`. Other fields keep their values.
    `mean` maps one point to a number, and is zero by default.

    Args:
        name: Its name in results, as in the column `p_<name>`.
        kernel: The covariance of the function's values.
        mean: The function that is expected before any trial.
        priors: The hyperparameters that the learner is unsure of.

    Examples:
        >>> prior = jaxgp.BoundedLogNormal(0.3, 1.0, 0.01, 10.0)
        >>> smooth = jaxgp.FunctionType("smooth", jaxgp.RBF(), priors={"length": prior})
        >>> smooth.at({"length": 0.5}).kernel.length.item()
        0.5
    """

    name: str = eqx.field(static=True)
    kernel: Kernel
    mean: Callable[[Point], Scalar]
    priors: dict[str, Distribution]

    def __init__(
        self,
        name: str,
        kernel: Kernel,
        *,
        mean: Callable[[Point], Scalar] | None = None,
        priors: Mapping[str, Distribution] | None = None,
    ) -> None:
        mean = LinearMean() if mean is None else mean
        self.name = name
        self.kernel = kernel
        self.mean = mean if isinstance(mean, eqx.Module) else jax.tree_util.Partial(mean)
        # Sorted, because JAX sorts a dict's keys whenever it crosses a transformation.
        self.priors = dict(sorted((priors or {}).items()))
        fields = [
            jax.tree_util.keystr(path).lstrip(".") for path, _ in jax.tree.leaves_with_path(kernel)
        ]
        for path, prior in self.priors.items():
            if path not in fields:
                raise ValueError(f"The kernel of {name!r} has no {path!r}. It has {fields}.")
            if not isinstance(prior, Distribution):
                raise TypeError(
                    f"The prior of {path!r} must be a NumPyro distribution. "
                    "To fix the value, set it in the kernel."
                )
            check_prior(path, prior)

    def at(self, hyperparameters: Mapping[str, ArrayLike]) -> "FunctionType":
        """This type with the named fields of its kernel replaced."""
        changed = self
        for path, value in hyperparameters.items():
            changed = eqx.tree_at(operator.attrgetter(f"kernel.{path}"), changed, as_real(value))
        return changed

    def mean_at(self, x: ArrayLike) -> Float[Array, " n"]:
        """The prior mean at each stimulus."""
        return jax.vmap(lambda point: as_real(self.mean(point)).reshape(()))(as_points(x))
