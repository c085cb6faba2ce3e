"""The other view of section 3.3: regression on basis functions, and a kernel's own basis."""

import equinox as eqx
import jax.numpy as jnp
from jax.scipy.linalg import cho_factor, cho_solve
from jaxtyping import Array, ArrayLike, Float

from jaxgp.arrays import as_points, as_real
from jaxgp.kernels import Kernel


def linear_regression(
    features: ArrayLike,
    y: ArrayLike,
    noise: ArrayLike,
    *,
    prior_mean: ArrayLike | None = None,
    prior_covariance: ArrayLike | None = None,
) -> tuple[Float[Array, " p"], Float[Array, "p p"]]:
    """The posterior mean and covariance of the weights b in y = Φb + noise.

    Equations 3 and 4: the covariance is (Σ⁻¹ + ΦᵀΦ / σ²)⁻¹ and, for a prior mean of zero, the
    mean is (σ²Σ⁻¹ + ΦᵀΦ)⁻¹Φᵀy. The prior is standard normal by default.

    Args:
        features: Φ, with a row for each trial.
        y: The feedback.
        noise: σ.
        prior_mean: That of b.
        prior_covariance: Σ.

    Examples:
        >>> mean, covariance = jaxgp.linear_regression(jnp.ones((3, 1)), jnp.ones(3), 1.0)
        >>> round(mean.item(), 6), round(covariance.item(), 6)
        (0.75, 0.25)
    """
    design = as_points(features)
    if (shape := as_real(y).shape)[1:]:
        raise ValueError(f"Give one feedback value for each trial, and not the shape {shape}.")
    identity = jnp.eye(design.shape[1])
    centre = jnp.zeros(len(identity)) if prior_mean is None else as_real(prior_mean)
    root = identity if prior_covariance is None else jnp.linalg.cholesky(as_real(prior_covariance))
    # Whitening by the prior avoids inverting it; eigenvalues span many orders of magnitude.
    whitened = design @ root / noise
    factor = cho_factor(identity + whitened.T @ whitened, lower=True)
    residuals = (as_real(y) - design @ centre) / noise
    mean = centre + root @ cho_solve(factor, whitened.T @ residuals)
    return mean, root @ cho_solve(factor, root.T)


class Eigenfunctions(eqx.Module):
    """The leading terms of k(x, x′) = Σ λₖ φₖ(x) φₖ(x′) (equation 8), by Nyström's method.

    The φₖ are orthonormal under the uniform distribution on `points`. Regression on them, with
    prior covariance diag(λ), approaches the Gaussian process as `rank` grows. A term too small
    to tell from rounding error has φₖ = 0. Gradients are NaN where two eigenvalues are equal.

    Args:
        kernel: The kernel to expand.
        points: The stimuli over which the functions are orthonormal.
        rank: The number of terms.

    Examples:
        >>> terms = jaxgp.Eigenfunctions(jaxgp.RBF(), jnp.linspace(0, 1, 20), rank=3)
        >>> terms([0.2, 0.7]).shape
        (2, 3)
    """

    kernel: Kernel
    points: Float[Array, "n d"]
    eigenvalues: Float[Array, " rank"]
    coefficients: Float[Array, "n rank"]

    def __init__(self, kernel: Kernel, points: ArrayLike, rank: int) -> None:
        self.kernel, self.points = kernel, as_points(points)
        count = len(self.points)
        if not 1 <= rank <= count:
            raise ValueError(f"{count} points give 1 to {count} eigenfunctions, not {rank}.")
        values, vectors = jnp.linalg.eigh(kernel(self.points) / count)
        values, vectors = values[::-1][:rank], vectors[:, ::-1][:, :rank]
        floor = count * jnp.finfo(values.dtype).eps * values[0]
        self.eigenvalues = jnp.maximum(values, floor)
        scale = jnp.where(values > floor, 1 / (self.eigenvalues * jnp.sqrt(count)), 0)
        self.coefficients = vectors * scale[None]

    def __call__(self, x: ArrayLike) -> Float[Array, "q rank"]:
        """Each eigenfunction at each stimulus."""
        return self.kernel(x, self.points) @ self.coefficients
