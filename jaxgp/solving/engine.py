"""What every engine offers."""

import abc
from typing import Any

import equinox as eqx
from jaxtyping import PRNGKeyArray

from jaxgp.learner import Learner
from jaxgp.posterior import Posterior
from jaxgp.trials import Trials


class Engine(eqx.Module):
    """A method of inference, apart from the learner that it solves.

    `Quadrature`, `MCMC` and `MAP` are engines. Each has `infer(learner, trials)`, which gives a
    `Posterior`.

    Examples:
        >>> isinstance(jaxgp.Quadrature(), jaxgp.Engine)
        True
    """

    def prepare(self, learner: Learner, trials: Trials) -> Any:
        """The work that ignores the feedback, for `infer` to reuse.

        It holds for any trials with these stimuli and weights, and any learner with these
        kernels and the same bounds on its priors.
        """
        return None

    @abc.abstractmethod
    def footprint(self, learner: Learner, stimuli: int, queries: int) -> int:
        """Roughly how many numbers one episode holds at once, for sizing batches."""

    @abc.abstractmethod
    def infer(
        self,
        learner: Learner,
        trials: Trials,
        *,
        key: PRNGKeyArray | None = None,
        cache: Any = None,
    ) -> Posterior:
        """The posterior after one episode's trials. Batch episodes with `jax.vmap`."""
