"""Runs pieces on the workers of a Dask cluster, which starts again any that a lost worker held."""

import contextlib
import functools
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from induce.execution.compiling import edits
from induce.execution.devices import Context, running
from induce.execution.run_folder import Tables
from induce.execution.threads import in_order
from induce.messages import InputError, log

if TYPE_CHECKING:
    from induce.execution.pickling import Parcel

Piece = Callable[[Context], Tables]
_OTHER_CODE = (
    "A worker has another version of your module, or of a value in it, so its results may be those "
    "of an older model. Restart the workers, and run this again."
)


def on_cluster(
    scheduler: Any, pieces: Iterable[Piece], seed: int, device: str | None
) -> Iterator[Tables]:
    """The pieces' results, in order. `scheduler` is an address or a `distributed.Client`."""
    try:
        import distributed

        from induce.execution.pickling import Parcel
    except ImportError as error:
        raise InputError(
            'A scheduler needs Dask. Install it from a clone with: pip install ".[cluster]"'
        ) from error
    with _client(distributed, scheduler) as client:
        if not client.nthreads():
            log.warning("The cluster has no workers yet. The run waits for some.")
        setting = seed, device, edits.edition
        calls = (functools.partial(_work, Parcel.of(each), *setting) for each in pieces)

        def submit(call: Any) -> Any:
            return client.submit(call.func, *call.args, list(client.nthreads()), pure=False)

        def places() -> int:
            return 2 * sum(client.nthreads().values()) + 1

        try:
            for tables, is_other_code in in_order(submit, ((call, 1) for call in calls), places):
                if is_other_code:
                    log.warning(_OTHER_CODE)
                yield tables
        except distributed.KilledWorker as error:
            raise InputError(
                "One piece ended several workers in turn, most likely for want of memory. Give "
                "them more, or start afresh with a smaller --piece-size."
            ) from error
        except (OSError, distributed.client.FutureCancelledError) as error:
            raise InputError(f"The cluster was lost: {error}. Use --resume on another.") from error


def _client(distributed: Any, scheduler: Any) -> contextlib.AbstractContextManager[Any]:
    """The caller's own stays open."""
    if isinstance(scheduler, distributed.Client):
        return contextlib.nullcontext(scheduler)
    # Given no address, Dask would start a cluster of its own.
    if not isinstance(scheduler, str) or not scheduler:
        raise InputError(f"A scheduler is an address or a distributed.Client, not {scheduler!r}.")
    try:
        return distributed.Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}: {error}.") from error


def turn_of(address: str, workers: list[str]) -> tuple[int, int]:
    """A worker's place among those on its machine, and their number."""
    host = urlsplit(address).hostname
    neighbours = sorted(each for each in {address, *workers} if urlsplit(each).hostname == host)
    return neighbours.index(address), len(neighbours)


def _work(
    piece: "Parcel", seed: int, device: str | None, edition: int, workers: list[str]
) -> tuple[Tables, bool]:
    """A piece's tables, and whether they were made with other code than the client's."""
    from distributed import get_worker

    edits.move_to(edition)
    # Unpickled outside this scope, JAX's arrays would drop to float32.
    with running(seed, device, False, turn_of(get_worker().address, workers)) as context:
        try:
            is_other_code = piece.meets_other_code()
            return pickle.loads(piece.content)(context), is_other_code
        except (OSError, ModuleNotFoundError) as error:
            raise InputError(
                f"A worker lacks a file or a module that your model uses: {error}. Put any module "
                "on the workers' path, and read any file outside the model's methods."
            ) from error
