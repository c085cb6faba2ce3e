"""The verb `reproduce`."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from pathlib import Path
from typing import Any, Literal

import jax
import pandas as pd

from induce.datasets.tables import CITATIONS, GRIFFITHS
from induce.execution.compiling.cache import keeping_programs
from induce.execution.devices import computing_on
from induce.io.writing import check_destination, replacing
from induce.messages import InputError, check_seed
from induce.options import FileName
from induce.papers.document import Block, Exhibit, Heading, Picture, page
from induce.papers.griffiths2008 import difficulty_report, extrapolation_report, gp_runs
from induce.papers.griffiths2008.designs import Designs, table1_designs
from induce.papers.griffiths2008.rival_runs import RIVALS, exam_extrapolation, rival_difficulty
from induce.papers.tenenbaum2000 import report as causal_report
from induce.progress import reporting, tracked
from jaxgp import PRESETS


def reproduce(
    out: FileName = "reproduction",
    *,
    seed: int = 0,
    device: Literal["cpu", "gpu"] | None = None,
    progress: bool = True,
) -> dict[str, pd.DataFrame]:
    """Compute every table and figure of both papers afresh.

    Args:
        out: A folder, made if need be, for `report.html`, a CSV per table, and each figure as PNG,
            SVG and PDF. Files of those names are replaced once everything is computed.
        seed: For the trial orders and the sampler.
        device: Where to compute. By default a GPU if JAX finds one.
        progress: Whether to show progress on standard error.

    Returns:
        The tables, by the names of their files.

    Raises:
        InputError: For a mistake in the arguments.

    Examples:
        >>> tables = induce.reproduce("reproduction")  # doctest: +SKIP
    """
    check_seed(seed)
    with keeping_programs(), computing_on(device) as hardware, reporting(progress):
        folder, designs = _make_folder(Path(out).expanduser()), table1_designs()
        computations = _computations(designs, seed)
        runs = dict(tracked(_side_by_side(computations, device), "Reproducing", len(computations)))
        blocks: list[Block] = [
            Heading(f"Function learning: {GRIFFITHS}", 2),
            *difficulty_report.blocks(designs, runs),
            *extrapolation_report.blocks(runs),
            *runs["causal"],
            Heading("Sources of the published figures", 2),
            *(text for name, text in CITATIONS.items() if name != "perales2007"),
        ]
    introduction = (
        "Every model value here was computed by this run. People’s data, and figures in [square "
        f"brackets], are published. Seed {seed}, JAX {jax.__version__}, {hardware.device_kind}."
    )
    _write(
        folder, blocks, page("Two Bayesian models of learning, reproduced", introduction, blocks)
    )
    return {each.name: each.table for each in blocks if isinstance(each, Exhibit)}


def _computations(designs: Designs, seed: int) -> dict[str, Callable[[], Any]]:
    """The slowest come first. Only one may draw, since Matplotlib's style is global."""
    return {
        "mcmc": partial(gp_runs.mixtures_by_sampling, designs, "griffiths2008", seed),
        **{name: partial(gp_runs.mixtures_by_quadrature, designs, name) for name in PRESETS},
        "settings": partial(gp_runs.settings_by_quadrature, designs),
        "causal": lambda: list(causal_report.blocks()),
        "exam": partial(exam_extrapolation, designs, seed),
        **{name: partial(rival_difficulty, designs, name, seed) for name in RIVALS},
    }


def _side_by_side(
    computations: Mapping[str, Callable[[], Any]], device: str | None
) -> Iterator[tuple[str, Any]]:
    """Two at a time, since compiling and small steps leave a core idle."""

    def compute(name: str) -> tuple[str, Any]:
        with computing_on(device):  # JAX keeps these settings per thread.
            return name, computations[name]()

    pool = ThreadPoolExecutor(2)
    try:
        for done in as_completed([pool.submit(compute, name) for name in computations]):
            yield done.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _make_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{folder} cannot be a folder: {error.strerror}. Choose another."
        ) from error
    check_destination(folder / "report.html", (".html",), None)
    return folder


def _write(folder: Path, blocks: list[Block], report: str) -> None:
    """Write the report, and each of its tables and figures as a file beside it."""
    files = {}
    for block in blocks:
        if isinstance(block, Exhibit):
            files[f"{block.name}.csv"] = block.table.to_csv(index=False).encode()
        elif isinstance(block, Picture):
            files |= {f"{block.name}.{suffix}": data for suffix, data in block.images.items()}
    # The drafts take their places together, once all are whole.
    with contextlib.ExitStack() as drafts:
        for name, data in {"report.html": report.encode(), **files}.items():
            drafts.enter_context(replacing(folder / name)).write_bytes(data)
