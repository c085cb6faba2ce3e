"""Other libraries' GP regression: one RBF kernel at its best setting, within induce's bounds."""

import contextlib
import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxtyping import Float
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Kernel, WhiteKernel
from threadpoolctl import threadpool_limits

from benchmarks.harness.workload import Run
from benchmarks.inputs.people import QUERIES, People

Vector = Float[np.ndarray, " n"]
_SCALE = np.sqrt(0.5)
"""Their RBF has a factor ½ in its exponent."""
_KERNEL = ConstantKernel(1, (1e-4, 100)) * RBF(_SCALE, (0.01 * _SCALE, 10 * _SCALE))
_KERNEL += WhiteKernel(0.01, (1e-6, 1))


def scikit_learn(people: People, device: str) -> Run:
    threads = _best_threads(people)

    def run() -> list[Any]:
        with _limited(threads):
            return [_fitted(_KERNEL, x, y, QUERIES)[1] for x, y in zip(*people, strict=True)]

    return run


def scikit_learn_at_each_trial(people: People, device: str) -> Run:
    """Each fit starts from the one before."""
    threads = _best_threads(people)

    def curve(x: Vector, y: Vector) -> Iterator[Any]:
        kernel = _KERNEL
        for seen in range(1, len(x)):
            kernel, prediction = _fitted(kernel, x[:seen], y[:seen], x[seen : seen + 1])
            yield prediction

    def run() -> list[Any]:
        with _limited(threads):
            return [list(curve(x, y)) for x, y in zip(*people, strict=True)]

    return run


def gpytorch(people: People, device: str) -> Run:
    """One batched exact GP, with 50 steps of Adam as in GPyTorch's own tutorial."""
    import gpytorch as library
    import torch

    x, y = torch.tensor(people.x)[..., None], torch.tensor(people.y)
    batch = {"batch_shape": torch.Size([len(x)])}

    class Model(library.models.ExactGP):
        def __init__(self) -> None:
            floor = library.constraints.GreaterThan(1e-6)
            noise = library.likelihoods.GaussianLikelihood(noise_constraint=floor, **batch)
            noise.noise = 0.01
            super().__init__(x, y, noise)
            self.kernel = library.kernels.ScaleKernel(library.kernels.RBFKernel(**batch), **batch)

        def forward(self, points: Any) -> Any:
            return library.distributions.MultivariateNormal(0 * points[..., 0], self.kernel(points))

    def run() -> Any:
        model = Model().double()
        evidence = library.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
        optimiser = torch.optim.Adam(model.parameters(), lr=0.1)
        for _ in range(50):
            optimiser.zero_grad()
            (-evidence(model(x), y).sum()).backward()
            optimiser.step()
        with torch.no_grad():
            predictive = model.eval()(torch.tensor(QUERIES)[:, None].expand(len(x), -1, -1))
            return predictive.mean, predictive.stddev

    return run


def _fitted(kernel: Kernel, x: Vector, y: Vector, queries: Vector) -> tuple[Kernel, Any]:
    regressor = GaussianProcessRegressor(kernel).fit(x[:, None], y)
    return regressor.kernel_, regressor.predict(queries[:, None], return_std=True)


def _best_threads(people: People) -> int | None:
    """One BLAS thread or all, whichever is faster here."""

    def seconds(threads: int | None) -> float:
        with _limited(threads):
            start = time.perf_counter()
            _fitted(_KERNEL, people.x[0], people.y[0], QUERIES)
            return time.perf_counter() - start

    return min((1, None) * 2, key=seconds)


@contextlib.contextmanager
def _limited(threads: int | None) -> Iterator[None]:
    with threadpool_limits(threads), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield
