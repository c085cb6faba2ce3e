"""A learner and a policy, run as one model.

Beliefs about every option before every pick are too many to send to the host at each step of a
fit. So the policy runs in the learner's program, and only one number a pick leaves it.
"""

import dataclasses
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from induce import model
from induce.choice.episode import Episode, Model, Option, Scalar, of_every_option
from induce.choice.models.function_learner import FunctionLearner
from induce.choice.models.policies import Response
from induce.messages import InputError
from induce.model import Prediction, Status, is_outdated
from induce.settings import with_settings

PerPick = Float[Array, " n"]


class Chooser(model.Model):
    """A learner with a policy. Its answer to each pick is the log probability of that pick."""

    _parts: ClassVar = ("learner", "policy")

    learner: Any
    policy: Response

    def predict(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        log_probabilities, beliefs = _scored(self, episode, key)
        return _Picks(log_probabilities, beliefs, self.policy, episode)

    def beliefs(self, episode: Episode, key: PRNGKeyArray) -> Prediction:
        """What the learner believes of every option, before each pick."""
        if episode.beliefs is not None:
            return episode.beliefs
        return self._learner(key).predict(None, episode, key)

    def played(self, episode: Episode, key: PRNGKeyArray) -> Prediction:
        """A round in which it makes the free picks itself, with each pick `described`."""
        learner_key, pick_key = jax.random.split(key)
        learner = self._learner(learner_key)
        if is_outdated(learner, "beliefs"):
            raise InputError(
                f"{type(learner).__name__} changes predict, which simulated people cannot use as "
                "they play. Change start, learn or beliefs instead."
            )
        options, environment = episode.options, episode.environment
        assert environment is not None

        def step(before: tuple[Any, Option], trial: Any) -> tuple[Any, Prediction]:
            (state, last), (forced, noise, turn) = before, trial
            beliefs = of_every_option(learner.beliefs(state), options)
            chances = jnp.exp(self.policy.log_probability(beliefs, options, last))
            drawn = _drawn(chances, jax.random.fold_in(pick_key, turn))
            pick = jnp.where(forced >= 0, forced, drawn)
            state = learner.learn(state, pick, environment[pick] + noise)
            return (state, pick), described(beliefs, chances, pick)

        first = learner.start(options, len(episode.picks)), jnp.full((), -1, episode.picks.dtype)
        trials = episode.picks, episode.rewards, jnp.arange(len(episode.picks))
        return jax.lax.scan(step, first, trials)[1]

    def refined(self) -> Self | None:
        return (finer := self.learner.refined()) and dataclasses.replace(self, learner=finer)

    def footprint(self, picks: int, options: int) -> int:
        if isinstance(self.learner, Model):
            return self.learner.footprint(picks, options)
        return 2 * picks * options + self.learner.footprint(picks, min(picks, options), options)

    def _learner(self, key: PRNGKeyArray) -> Model:
        return (
            self.learner if isinstance(self.learner, Model) else FunctionLearner(self.learner, key)
        )


def probabilities(
    policy: Response, beliefs: Prediction, episode: Episode
) -> Float[Array, "n options"]:
    """The probability of every option at each pick, after the round's real picks before it."""
    each_pick = jax.vmap(policy.log_probability, (0, None, 0))
    return jnp.exp(each_pick(beliefs, episode.options, _last(episode)))


def described(beliefs: Prediction, chances: Float[Array, " options"], pick: Option) -> Prediction:
    """What a table says of one pick. `prospect` is the mean reward that the policy expects."""
    mean, sd = jnp.asarray(beliefs.mean), jnp.asarray(beliefs.sd)
    columns = {"p_choice": chances[pick], "prospect": chances @ mean, "pick": pick}
    status = jnp.maximum(
        beliefs.status, Status.NOT_FINITE.unless(jnp.isfinite(chances @ (mean + sd)))
    )
    return Prediction(mean[pick], status, sd=sd[pick], columns=columns)


class _Picks(Prediction):
    """A chooser's answers, with what it takes to draw other picks."""

    beliefs: Prediction
    policy: Response
    episode: Episode

    def __init__(
        self, mean: PerPick, beliefs: Prediction, policy: Response, episode: Episode
    ) -> None:
        super().__init__(mean, beliefs.status)
        self.beliefs, self.policy, self.episode = beliefs, policy, episode

    def sample(self, key: PRNGKeyArray) -> PerPick:
        """Draw each pick after the real picks before it, since no other rewards are known."""
        chances = probabilities(self.policy, self.beliefs, self.episode)
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, jnp.arange(len(chances)))
        return 1.0 * jax.vmap(_drawn)(chances, keys)


def _drawn(chances: Float[Array, " options"], key: PRNGKeyArray) -> Option:
    return jax.random.choice(key, len(chances), p=chances)


def _last(episode: Episode) -> Array:
    return jnp.append(-1, episode.picks[:-1])


@eqx.filter_custom_jvp
def _scored(chooser: Chooser, episode: Episode, key: PRNGKeyArray) -> tuple[PerPick, Prediction]:
    beliefs = chooser.beliefs(episode, key)
    each_pick = jax.vmap(chooser.policy.log_probability, (0, None, 0, 0))
    return each_pick(beliefs, episode.options, _last(episode), episode.picks), beliefs


@_scored.def_jvp
def _scored_with_change(primals: Any, tangents: Any) -> Any:
    """Forwards through the learner in its own few parameters, and backwards through the policy.

    Left to itself, JAX would also carry each of the policy's parameters through the learner.
    """
    (chooser, episode, key), changes = primals, tangents[0]
    of_learner, learner_steps = _moving(chooser.learner, changes.learner)
    of_policy, policy_steps = _moving(chooser.policy, changes.policy)

    def believed(values: dict[str, Scalar]) -> Any:
        beliefs = with_settings(chooser, values).beliefs(episode, key)
        return (beliefs.mean, beliefs.sd), beliefs

    differentiated = jax.jacfwd(believed, has_aux=True) if of_learner else believed
    (mean_by, sd_by), beliefs = differentiated(of_learner)
    scores, (by_mean, by_sd, gradient) = _policy_gradients(chooser, of_policy, beliefs, episode)
    for name in of_learner:
        gradient[name] = jnp.sum(by_mean * mean_by[name] + by_sd * sd_by[name], axis=1)
    terms = (gradient[name] * step for name, step in (learner_steps | policy_steps).items())
    change = sum(terms, jnp.zeros_like(scores))
    return (scores, beliefs), (change, jax.tree.map(lambda _: None, beliefs))


def _policy_gradients(
    chooser: Chooser, values: dict[str, Scalar], beliefs: Prediction, episode: Episode
) -> tuple[PerPick, tuple[Array, Array, dict[str, PerPick]]]:
    """Each pick's log probability, and its gradients in the means, the sds and these `values`."""

    def score(
        mean: Array, sd: Array, values: dict[str, Scalar], last: Option, pick: Option
    ) -> Scalar:
        policy = with_settings(chooser.policy, values)
        return policy.log_probability(Prediction(mean, sd=sd), episode.options, last, pick)

    each_pick = jax.vmap(jax.value_and_grad(score, (0, 1, 2)), (0, 0, None, 0, 0))
    return each_pick(beliefs.mean, beliefs.sd, values, _last(episode), episode.picks)


def _moving(part: Any, changes: Any) -> tuple[dict[str, Scalar], dict[str, Scalar]]:
    """The values of the parameters that are being differentiated, and their steps."""
    steps = {name: it for name in part.parameters if (it := getattr(changes, name)) is not None}
    return {name: getattr(part, name) for name in steps}, steps
