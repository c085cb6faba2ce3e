"""The adapter from the GP learner of `jaxgp` to the protocol."""

import dataclasses
import numbers
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray
from numpyro.distributions import LogUniform

import jaxgp
from induce.function.episode import Design, Episode, Model, renewed
from induce.function.models.posterior import PosteriorPrediction
from induce.messages import InputError
from induce.model import Capability, Prediction, hooks, idle_in_builder, overrides
from induce.settings import Parameter, option, parameter, settings_of
from jaxgp.presets import TYPE_WEIGHTS
from jaxgp.quadrature.engine import MOST_SHAPES, CoarseQuadrature
from jaxgp.quadrature.spectrum import shape_paths

_FINEST_LEVEL = 3
_CYCLIC = ("periodic", "linear_periodic")
_BEYOND_THE_LEARNER = ("recency", "engine", "level", "sampler", "draws")
_BOUNDED = ("noise", "amplitude", "length")


def _weight(name: str, default: float | None = None) -> Any:
    about = f"The prior weight of the {name} type, in place of the paper's"
    fitted = default is not None or name in ("negative linear", "quadratic", "RBF")
    return parameter(default, 0, 1000, about, typical=(0.005, 1), fitted=fitted)


def _bound(end: str, name: str) -> Any:
    about = f"The {end} bound of the {name}, in place of the preset's"
    return parameter(None, 1e-4, 1000, about, typical=(0.3, 10) if end == "upper" else None)


class GP(Model):
    """A mixture of Gaussian processes.

    Its answer is Σ P(type | trials) E[f(x) | type, trials], over types and hyperparameters.
    The settings describe one of the paper's learners. For any other, give a `learner` or, to fit
    it, define `build_learner` in a subclass.

    Args:
        learner: A `jaxgp.Learner`, in place of the paper's.

    Examples:
        >>> trials = pd.DataFrame({"x": [0, 2, 4, 3], "y": [0, 4, 8, None]})
        >>> model = induce.function.GP(mixture="L")
        >>> induce.function.predict(trials, model)["mean"].round().item()
        6.0
    """

    capabilities: ClassVar = (
        Capability.GRADIENT | Capability.DISTRIBUTION | Capability.SEVERAL_DIMENSIONS
    )
    source: ClassVar = "Griffiths, Lucas, Williams & Kalish (2008)"
    most_stimuli: ClassVar = 1000

    learner: jaxgp.Learner | None = None
    preset: str = option("default", jaxgp.PRESETS, "The bounds of the priors")
    mixture: str = option("LQR", jaxgp.MIXTURES, "The types: linear, quadratic, RBF")
    noise: float | None = parameter(
        None,
        1e-4,
        1000,
        "The noise's sd, if the learner is sure of it",
        typical=(0.01, 0.3),
        fitted=True,
    )
    noise_min: float | None = _bound("lower", "noise")
    noise_max: float | None = _bound("upper", "noise")
    amplitude_min: float | None = _bound("lower", "amplitude")
    amplitude_max: float | None = _bound("upper", "amplitude")
    length_min: float | None = _bound("lower", "length")
    length_max: float | None = _bound("upper", "length")
    length_median: float | None = parameter(
        None,
        0.01,
        10,
        "Makes the length's prior log-normal, with this median",
        typical=(0.1, 2),
        fitted=True,
    )
    length_spread: float | None = parameter(
        None, 0.25, 5, "The sd of that prior's logarithm; otherwise 1", typical=(0.5, 2)
    )
    recency: float | None = parameter(
        None,
        0,
        3,
        "A trial's log noise variance grows by this with each later trial",
        typical=(0.005, 0.3),
        fitted=True,
    )
    weight_positive_linear: float | None = _weight("positive linear")
    weight_negative_linear: float | None = _weight("negative linear")
    weight_quadratic: float | None = _weight("quadratic")
    weight_rbf: float | None = _weight("RBF")
    weight_periodic: float | None = _weight("periodic")
    weight_linear_periodic: float | None = _weight("linear plus periodic")
    engine: str = option("quadrature", ("quadrature", "mcmc", "map"), "The method of inference")
    level: int = option(0, range(_FINEST_LEVEL + 1), "Quadrature: the grid to start from")
    sampler: str = option("global", ("global", "plain"), "MCMC: with or without the global move")
    draws: int = option(jaxgp.MCMC.draws, range(10, 100_001), "MCMC: the draws per chain")
    _is_coarse: bool | None = eqx.field(default=None, static=True, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        # Without recency, episodes can share their decompositions.
        if isinstance(self.recency, numbers.Real) and self.recency == 0:
            self.recency = None

    def __check_init__(self) -> None:
        names = [
            n for n, it in settings_of(GP).items() if isinstance(it, Parameter) and n != "recency"
        ]
        changed = [name for name in names if getattr(self, name) is not None]
        is_the_default = not changed and (self.preset, self.mixture) == ("default", "LQR")
        if self.learner is not None and not is_the_default:
            raise InputError(
                "Give either a learner or the settings of the paper's, not both. To fit a learner "
                "of your own, subclass GP and define build_learner."
            )
        if self.noise is not None and {"noise_min", "noise_max"} & set(changed):
            raise InputError("Give either noise, or noise_min and noise_max, not both.")
        if self.recency is not None and not self._counts_repeats:
            raise InputError("Recency needs a learner that counts repeats. Use the default preset.")
        if not self._is_sampled and (self.sampler, self.draws) != ("global", jaxgp.MCMC.draws):
            raise InputError("sampler and draws are settings of MCMC. Add --engine mcmc.")
        if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(self)):
            return
        for name in _BOUNDED:
            lower, upper = self._bounds(name)
            if lower >= upper:
                raise InputError(f"{name}_min ({lower:g}) must be below {name}_max ({upper:g}).")
        if not any(self._weights().values()):
            raise InputError("At least one type needs a weight above 0.")

    @property
    def parameters(self) -> dict[str, Parameter]:
        """As for any model. With a `learner`, those that describe the paper's do not apply."""
        replaced = () if self.learner is None else settings_of(GP).keys() - {"recency"}
        return {name: it for name, it in super().parameters.items() if name not in replaced}

    def prepare(self, design: Design) -> Any:
        if self.recency is not None:
            return None
        return self._engine().prepare(hooks(self).build_learner(), _without_feedback(design))

    def predict(self, cache: Any, episode: Episode, key: PRNGKeyArray) -> Prediction:
        cache, episode = renewed(cache, episode)
        posterior = self._posterior(cache, episode, key)
        predictive = posterior.predict(episode.queries, shared=episode.shared and cache is not None)
        reported = ("r_hat", "ess") if self._is_sampled else ()
        return PosteriorPrediction(
            (self._engine(), posterior, episode.queries),
            predictive.mean,
            predictive.status,
            sd=predictive.sd,
            columns=self._columns(posterior.type_probabilities, posterior.log_evidence),
            diagnostics={name: posterior.diagnostics[name] for name in reported},
        )

    def refined(self) -> Self | None:
        if isinstance(self._engine(), jaxgp.Quadrature) and self.level < _FINEST_LEVEL:
            return dataclasses.replace(self, level=self.level + 1)
        return None

    def coarsened(self) -> Self | None:
        return dataclasses.replace(self, level=0, _is_coarse=True) if self._is_plain else None

    def footprint(self, trials: int, stimuli: int, queries: int) -> int:
        return 4 * trials + self._engine().footprint(hooks(self).build_learner(), stimuli, queries)

    def footprint_passes(self) -> int:
        return self.draws if self._is_sampled else 1

    def predict_mean(self, cache: Any, episode: Episode, key: PRNGKeyArray) -> Prediction:
        if not self._is_plain:
            return self.predict(cache, episode, key)
        posterior = self._posterior(cache, episode, key)
        source = self._engine(), posterior, episode.queries
        return PosteriorPrediction(source, posterior.mean(episode.queries), posterior.status)

    def learning_curve(self) -> Model | None:
        values = {each.name: getattr(self, each.name) for each in dataclasses.fields(self)}
        # The shortcut cannot know what a subclass does with fields or a learner of its own.
        is_extended = self._builds_own or len(values) > len(dataclasses.fields(GP))
        if is_extended or not (hooks(self).ignores_order() and self._counts_repeats):
            return None
        return _Curve(**values)

    def ignores_order(self) -> bool:
        return self._is_plain and self.recency is None

    def free_by_default(self) -> list[str]:
        own = [name for name in super().free_by_default() if name not in settings_of(GP)]
        if self._builds_own:
            return own
        names = ["recency", *own] if self._counts_repeats else own
        if self.learner is not None:
            return names
        types = list(self._weights())
        noise = ["noise"] if self.noise_min is None and self.noise_max is None else []
        length = ["length_median"] if "rbf" in types else []
        # Only the ratios of the weights matter.
        return [*noise, *length, *names, *(f"weight_{name}" for name in types[1:])]

    def idle_settings(self) -> dict[str, str]:
        if self._builds_own:
            of_learner = (name for name in settings_of(GP) if name not in _BEYOND_THE_LEARNER)
            return idle_in_builder(self, "build_learner", of_learner)
        types, idle = [name for name, weight in self._weights().items() if weight], {}
        if self.length_median is None:
            idle["length_spread"] = "without length_median"
        if "rbf" not in types:
            lengths = ("length_min", "length_max", "length_median", "length_spread")
            idle |= dict.fromkeys(lengths, "without the RBF type")
        if not {"rbf", *_CYCLIC} & {*types}:
            idle |= dict.fromkeys(("amplitude_min", "amplitude_max"), "on lines and parabolas")
        if len(types) == 1:
            idle[f"weight_{types[0]}"] = "on the only type"
        if not isinstance(self._engine(), jaxgp.Quadrature):
            idle["level"] = "on any engine but quadrature"
        return idle

    def check_fittable(self) -> None:
        if self._is_sampled:
            raise InputError("A GP that is solved by MCMC is too noisy to fit. Use quadrature.")

    def _posterior(self, cache: Any, episode: Episode, key: PRNGKeyArray) -> jaxgp.Posterior:
        shown = episode.design.stimuli, episode.shown, episode.y, episode.mask
        if self.recency is not None:
            trials = jaxgp.Trials.with_recency(*shown, self.recency)
        else:
            own = jaxgp.Trials.from_index(*shown)
            # All else comes from the design, so that `vmap` sees what the episodes share.
            trials = dataclasses.replace(
                _without_feedback(episode.design), means=own.means, scatter=own.scatter
            )
        return self._engine().infer(hooks(self).build_learner(), trials, key=key, cache=cache)

    def _columns(self, probabilities: Array, log_evidence: Array) -> dict[str, Array]:
        by_type = dict.fromkeys(TYPE_WEIGHTS if self._own_learner is None else (), jnp.zeros(()))
        by_type.update(zip(hooks(self).build_learner().names, probabilities, strict=True))
        return {f"p_{name}": p for name, p in by_type.items()} | {"log_evidence": log_evidence}

    @property
    def _is_plain(self) -> bool:
        """Whether it answers by quadrature, and no subclass has changed how."""
        return type(self).predict is GP.predict and isinstance(self._engine(), jaxgp.Quadrature)

    @property
    def _builds_own(self) -> bool:
        return overrides(self, GP, "build_learner")

    @property
    def _own_learner(self) -> jaxgp.Learner | None:
        """One that the settings alone do not describe."""
        return hooks(self).build_learner() if self._builds_own else self.learner

    @property
    def _counts_repeats(self) -> bool:
        return (self._own_learner or jaxgp.PRESETS[self.preset]).count_repeats

    @property
    def _is_sampled(self) -> bool:
        types = () if (learner := self._own_learner) is None else learner.types
        beyond_grids = any(len(shape_paths(each)) > MOST_SHAPES for each in types)
        return self.engine == "mcmc" or (self.engine == "quadrature" and beyond_grids)

    def _engine(self) -> jaxgp.Engine:
        if self._is_sampled:
            return jaxgp.MCMC(draws=self.draws, global_move=self.sampler == "global")
        if self.engine == "map":
            return jaxgp.MAP()
        return (CoarseQuadrature if self._is_coarse else jaxgp.Quadrature)(self.level)

    def build_learner(self) -> jaxgp.Learner:
        """The learner at these settings.

        A subclass may build any other from its own fields, and a fit then frees those fields.
        """
        if self.learner is not None:
            return self.learner
        priors = {name: LogUniform(*self._bounds(name)) for name in _BOUNDED}
        if self.noise is not None:
            priors["noise"] = self.noise
        if self.length_median is not None:
            spread = 1.0 if self.length_spread is None else self.length_spread
            ends = self._bounds("length")
            priors["length"] = jaxgp.BoundedLogNormal(self.length_median, spread, *ends)
        return jaxgp.paper_learner(self.preset, self.mixture, weights=self._weights(), **priors)

    def _bounds(self, name: str) -> tuple[Any, Any]:
        usual = getattr(jaxgp.PRESETS[self.preset], name)
        lower, upper = getattr(self, f"{name}_min"), getattr(self, f"{name}_max")
        return usual[0] if lower is None else lower, usual[1] if upper is None else upper

    def _weights(self) -> dict[str, Any]:
        weights = {name: TYPE_WEIGHTS[name] for name in jaxgp.MIXTURES[self.mixture]}
        given = {name: getattr(self, f"weight_{name}") for name in (*TYPE_WEIGHTS, *_CYCLIC)}
        return weights | {name: value for name, value in given.items() if value is not None}


class PeriodicGP(GP):
    """The GP mixture with two more types: periodic, and linear plus periodic.

    Args:
        learner: It cannot be given here, beside the weights of those types. Give it to `GP`.

    Examples:
        >>> induce.function.PeriodicGP().build_learner().names[-2:]
        ('periodic', 'linear_periodic')
    """

    weight_periodic: float | None = _weight("periodic", 0.01)
    weight_linear_periodic: float | None = _weight("linear plus periodic", 0.01)

    def free_by_default(self) -> list[str]:
        # Recency would repeat thousands of decompositions at every step.
        return [name for name in super().free_by_default() if name != "recency"]


def _without_feedback(design: Design) -> jaxgp.Trials:
    zero = jnp.zeros(())
    return jaxgp.Trials(
        design.stimuli, design.repeats, 0 * design.repeats, zero, jnp.sum(design.repeats), zero
    )


class _Curve(GP):
    """Answers each training trial from those before it. Imprecise ones are left to `GP`."""

    capabilities: ClassVar = Capability.TRIAL_BY_TRIAL | Capability.SEVERAL_DIMENSIONS

    def prepare(self, design: Design) -> None:
        return None

    def predict(self, cache: None, episode: Episode, key: PRNGKeyArray) -> Prediction:
        whole = jaxgp.Quadrature(self.level).learning_curve(
            self.build_learner(), episode.design.stimuli, episode.shown, episode.y, episode.mask
        )
        curve = jax.tree.map(lambda values: values[episode.seen - 1], whole)
        columns = self._columns(curve.type_probabilities.T, curve.log_evidence)
        return Prediction(curve.mean, curve.status, sd=curve.sd, columns=columns)

    def refined(self) -> None:
        return None

    def footprint(self, trials: int, stimuli: int, queries: int) -> int:
        return trials * super().footprint(1, 1, 1) // 3 + super().footprint(trials, stimuli, 1)

    def footprint_passes(self) -> int:
        return 32  # The filter goes through its state at every trial.
