"""The protocol between a model and the verbs."""

import abc
import contextlib
import dataclasses
import enum
import functools
import inspect
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self, TypeVar, cast

import equinox as eqx
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from induce.messages import InputError, log
from induce.settings import Settable, is_built_in, settings_of
from jaxgp import Status

__all__ = ["Capability", "Model", "Prediction", "Status"]

Part = TypeVar("Part")
_NO_DISTRIBUTION = (
    "This model has no distribution over its answers. For one, return a subclass of "
    "induce.Prediction that defines sample and log_prob."
)


class Capability(enum.Flag):
    """What a model can do beyond predicting a mean.

    Examples:
        >>> induce.Capability.GRADIENT in induce.function.GP.capabilities
        True
    """

    GRADIENT = enum.auto()
    """Its predictions are differentiable in its parameters."""
    DISTRIBUTION = enum.auto()
    """Its predictions have `sample` and `log_prob`."""
    TRIAL_BY_TRIAL = enum.auto()
    """It answers each query from the first `episode.seen` trials. Any other model is given a
    separate episode for each number of trials seen. A judge of causes gets `episode.trials`."""
    SEVERAL_DIMENSIONS = enum.auto()
    """It takes stimuli of more than one dimension."""


class Prediction(eqx.Module):
    """A model's answers to one episode's queries, in unit scale.

    Each value is one number, or one per query. `columns` and `diagnostics` become columns of the
    output, as they are and in their order.

    Args:
        mean: The answers.
        status: A `Status`, if they may be imprecise or unconverged.
        sd: Their uncertainty, if the model has any.
        columns: Other results, by name.
        diagnostics: Measures of quality, by name, which follow the status.

    Examples:
        >>> induce.Prediction(0.5, columns={"confidence": 0.9}).columns
        {'confidence': 0.9}
    """

    mean: ArrayLike
    status: ArrayLike
    sd: ArrayLike | None
    _values: tuple[tuple[ArrayLike, ...], ...]
    # JAX would sort the keys of a dict.
    _names: tuple[tuple[str, ...], ...] = eqx.field(static=True)

    def __init__(
        self,
        mean: ArrayLike,
        status: ArrayLike = Status.OK,
        *,
        sd: ArrayLike | None = None,
        columns: Mapping[str, ArrayLike] | None = None,
        diagnostics: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        self.mean, self.status, self.sd = mean, status, sd
        extras = (columns or {}, diagnostics or {})
        self._names = tuple(tuple(each) for each in extras)
        self._values = tuple(tuple(each.values()) for each in extras)

    @property
    def columns(self) -> dict[str, Any]:
        return dict(zip(self._names[0], self._values[0], strict=True))

    @property
    def diagnostics(self) -> dict[str, Any]:
        return dict(zip(self._names[1], self._values[1], strict=True))

    def sample(self, key: PRNGKeyArray) -> Float[Array, " q"]:
        """One joint draw of the answers."""
        raise NotImplementedError(_NO_DISTRIBUTION)

    def log_prob(
        self, responses: ArrayLike, jitter: ArrayLike, mask: ArrayLike = True
    ) -> Float[Array, ""]:
        """The density of the unmasked `responses`, as one draw plus noise of sd `jitter`."""
        raise NotImplementedError(_NO_DISTRIBUTION)

    def passed_on(self, key: PRNGKeyArray) -> dict[str, Array]:
        """What trains the next learner of a chain, as `passed_on`, and any columns about it."""
        return {"passed_on": self.sample(key)}

    def log_prob_and_status(self, *arguments: Any) -> tuple[Float[Array, ""], ArrayLike]:
        """`log_prob`, and its status."""
        return self.log_prob(*arguments), self.status


class Model(Settable):
    """A learner. Subclass that of a field, such as `induce.function.Model`.

    Examples:
        >>> isinstance(induce.causal.Support(), induce.Model)
        True
    """

    capabilities: ClassVar[Capability] = Capability(0)
    source: ClassVar[str] = ""
    reconstructed: ClassVar[bool] = False
    """Whether its equations were filled in without a check against the original article."""

    def prepare(self, design: Any) -> Any:
        """Work that episodes with one design share. `predict` gets it as `cache`."""
        return None

    @abc.abstractmethod
    def predict(self, cache: Any, episode: Any, key: PRNGKeyArray) -> Prediction:
        """The answers in one episode. The verbs batch it with `jax.vmap`."""

    def learned_response(self) -> Any:
        """The response model that was learned with it, if it is meant to be used without a fit."""
        return None

    def refined(self) -> Self | None:
        """A costlier version for the episodes where this one is `IMPRECISE`, if there is one."""
        return None

    def coarsened(self) -> Self | None:
        """A cheaper, rougher version, if there is one. A fit searches with it, then checks."""
        return None

    def predict_mean(self, cache: Any, episode: Any, key: PRNGKeyArray) -> Prediction:
        """`predict` for a caller that reads no sd or columns, which may be cheaper."""
        return self.predict(cache, episode, key)

    def footprint_passes(self) -> int:
        """About how many times `predict` works through its footprint, as a sampler's sweeps do.

        Work that is not brief gets a program that is slower to compile and faster to run.
        """
        return 1

    def free_by_default(self) -> list[str]:
        """The parameters that a fit frees unless others are named."""
        return [name for name, each in self.parameters.items() if each.fitted]

    def idle_settings(self) -> dict[str, str]:
        """The settings that have no effect here, each with words that finish "has no effect …".

        One of its own gets a note if it is set. One of the response model's is never fitted.
        """
        return {}

    def check_fittable(self) -> None:
        """Raise `InputError` if its own parameters cannot be fitted by gradient."""
        if Capability.GRADIENT not in self.capabilities:
            raise InputError(
                f"{type(self).__name__} cannot be fitted by gradient. If its predictions are "
                "differentiable, declare: capabilities = induce.Capability.GRADIENT"
            )

    def _yielding_settings(self) -> set[str]:
        """Those that it leaves to any rival of the user's that has its own of the same name."""
        return set()


def has_own_predict(model: Model) -> bool:
    """Whether its `predict` was written outside this package."""
    answering = next(kind for kind in type(model).__mro__ if "predict" in vars(kind))
    return not answering.__module__.startswith("induce.")


def is_outdated(model: Model, name: str) -> bool:
    """Whether a subclass has changed `predict`, and has left this method as it was."""
    latest = next(it for it in map(vars, type(model).__mro__) if name in it or "predict" in it)
    return name not in latest


def idle_in_builder(model: Model, builder: str, names: Iterable[str]) -> dict[str, str]:
    """As `Model.idle_settings`: those of the `names` that a subclass's own `builder` ignores."""
    defaults = {name: settings_of(model)[name].default for name in names}
    reset = {name: it for name, it in defaults.items() if getattr(model, name) != it}
    if not reset or has_own_predict(model):
        return {}
    try:
        usual = getattr(dataclasses.replace(model, **reset), builder)()
    except (TypeError, ValueError):  # It needs one of them, whose default is None.
        return {}
    is_ignored = eqx.tree_equal(getattr(model, builder)(), usual)
    return dict.fromkeys(reset if is_ignored else (), f"on this class's own {builder}")


def shortcut(model: Model, name: str, *arguments: Any) -> Any:
    """Call an optional method that stands in for `predict`.

    An outdated one gives way to the plainest version.
    """
    versions = [*_versions(model, name, arguments).values()]
    return versions[-1 if is_outdated(model, name) else 0](*arguments)


def hooks(part: Part) -> Part:
    """The same model or prediction, for a call of an optional method.

    A user's subclass may have given that name to a field, or to a helper with other arguments. The
    call passes those by, with a note.
    """
    return part if is_built_in(part) else cast(Part, _Hooks(part))


@dataclasses.dataclass(frozen=True)
class _Hooks:
    _part: Any

    def __getattr__(self, name: str) -> Any:
        return functools.partial(self._call, name)

    def _call(self, name: str, *arguments: Any) -> Any:
        owner, method = next(iter(_versions(self._part, name, arguments).items()))
        latest = next(kind for kind in type(self._part).__mro__ if name in vars(kind))
        if latest is not owner:
            log.warning(
                f"{latest.__name__}.{name} is not called, because it is not a method like "
                f"{owner.__name__}.{name}. If it is a helper, give it another name."
            )
        return method(*arguments)


def overrides(model: Model, parent: type, name: str) -> bool:
    """Whether a subclass has its own version of one of the parent's methods with no arguments."""
    return next(iter(_versions(model, name, ()))) not in parent.__mro__


def _versions(part: Any, name: str, arguments: tuple[Any, ...]) -> dict[type, Any]:
    """By class, the methods of this name that take these arguments. The plainest comes last."""
    versions = {}
    for kind in type(part).__mro__:
        with contextlib.suppress(KeyError, AttributeError, TypeError):
            method = vars(kind)[name].__get__(part, type(part))
            inspect.signature(method).bind(*arguments)
            versions[kind] = method
    return versions


def require(model: Model, capability: Capability, purpose: str) -> None:
    if capability not in model.capabilities:
        raise InputError(f"The model {type(model).__name__} cannot {purpose}. Choose another.")
