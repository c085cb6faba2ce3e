"""Compiles the verbs' hot functions, and lets the command keep them from one run to the next.

JAX's own cache saves the compiling but not the tracing, which is most of a small run.
"""

import contextlib
import functools
import hashlib
import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import equinox as eqx
import jax

from induce.files import replacing
from induce.messages import InputError

COMPILER_OPTIONS = {"xla_cpu_prefer_vector_width": 512}
_folders: list[Path] = []


@contextlib.contextmanager
def kept_in(folder: Path) -> Iterator[None]:
    """For the catalogue's models alone: a change in anyone else's code would go unnoticed."""
    _folders.append(folder)
    try:
        yield
    finally:
        _folders.pop()


def program(function: Callable[..., Any]) -> Callable[..., Any]:
    """`equinox.filter_jit`, for a function that is called from the host."""

    @functools.wraps(function)
    def traced(*arguments: Any) -> Any:
        if not _folders or jax.local_device_count() > 1:
            return function(*arguments)
        return _from_folder(_folders[-1], function, arguments)

    return eqx.filter_jit(traced, compiler_options=COMPILER_OPTIONS)  # type: ignore[call-overload]


def exported(
    function: Callable[..., Any], arguments: tuple[Any, ...], platform: str | None = None
) -> tuple[jax.export.Exported, Any]:
    """The function as StableHLO over flat lists of arrays, and a skeleton of its result."""
    dynamic, static = eqx.partition(arguments, eqx.is_array)
    (arrays, structure), results = jax.tree.flatten(dynamic), []

    def flat(*arrays: jax.Array) -> list[jax.Array]:
        result = function(*eqx.combine(jax.tree.unflatten(structure, arrays), static))
        results.append(jax.tree.map(lambda _: 0, result))
        return jax.tree.leaves(result)

    shapes = [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in arrays]
    platforms = None if platform is None else [platform]
    return jax.export.export(jax.jit(flat), platforms=platforms)(*shapes), results[0]


def _from_folder(folder: Path, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    leaves, structure = jax.tree.flatten(arguments)
    forms = [str(jax.typeof(each)) if eqx.is_array(each) else _named(each) for each in leaves]
    platform = jax.export.default_export_platform()
    key = repr((_release(), platform, _named(function), structure, forms))
    path = folder / f"traced-{hashlib.sha256(key.encode()).hexdigest()}"
    try:
        stored, result = pickle.loads(path.read_bytes())
    except (OSError, EOFError, pickle.UnpicklingError):
        lowered, result = exported(function, arguments)
        stored = lowered.serialize()
        # A folder that cannot be written to costs only time.
        with contextlib.suppress(OSError, InputError):
            folder.mkdir(parents=True, exist_ok=True)
            with replacing(path) as draft:
                draft.write_bytes(pickle.dumps((stored, result)))
    # In jax 0.9, a stored program crashes unless some lowering has loaded LAPACK.
    jax.jit(jax.lax.linalg.cholesky).lower(jax.ShapeDtypeStruct((1, 1), float))
    arrays = filter(eqx.is_array, leaves)
    return jax.tree.unflatten(
        jax.tree.structure(result), jax.export.deserialize(stored).call(*arrays)
    )


def _named(value: Any) -> str:
    return f"{value.__module__}.{value.__qualname__}" if callable(value) else repr(value)


@functools.cache
def _release() -> str:
    """Changes with any of the code that a trace runs."""
    import numpyro
    import optax

    import causal
    import jaxgp

    digest = hashlib.sha256(repr([m.__version__ for m in (jax, eqx, numpyro, optax)]).encode())
    for folder in (str(Path(__file__).parent), *jaxgp.__path__, *causal.__path__):
        for path in sorted(Path(folder).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()
