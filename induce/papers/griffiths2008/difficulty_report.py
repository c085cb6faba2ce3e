"""The report's part on Table 1: how hard each function is to learn."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from induce.datasets.tables import published
from induce.papers.document import (
    CALIBRATED_AND_RECONSTRUCTED,
    Block,
    Exhibit,
    Finding,
    Heading,
    Mark,
    Picture,
)
from induce.papers.griffiths2008 import figures, tables
from induce.papers.griffiths2008.checks import fit_warnings, status_warnings
from induce.papers.griffiths2008.designs import Designs
from induce.papers.griffiths2008.gp_runs import SAMPLER
from induce.papers.griffiths2008.rival_runs import FITTED_ORDERS, RIVALS, SCORED_ORDERS
from jaxgp import MIXTURES, PRESETS

RECONSTRUCTED_ONLY = (Mark.RECONSTRUCTED,)
_GOOD_FIT = 0.88


def blocks(designs: Designs, runs: Mapping[str, Any]) -> Iterator[Block]:
    """This part of the report, from the finished runs by name."""
    yield from status_warnings({name: runs[name] for name in (*PRESETS, "mcmc", "settings")})
    cells = {name: tables.gp_cells(designs, runs[name]) for name in (*PRESETS, "mcmc")}
    cells["published"] = published("griffiths2008_table1")[list(MIXTURES)]
    rivals = pd.DataFrame({name: runs[name].during_training for name in RIVALS})
    yield from _table1(designs, cells, rivals)
    yield from _rivals(designs, runs, rivals, cells["griffiths2008"])
    yield from _sampler(designs, runs, cells)
    yield from _settings(designs, runs, cells)


def _fits(designs: Designs, cells: pd.DataFrame) -> pd.DataFrame:
    return tables.correlations(designs, cells).set_index("model")


def _table1(
    designs: Designs, cells: dict[str, pd.DataFrame], rivals: pd.DataFrame
) -> Iterator[Block]:
    """The computed table beside the published one, and how each model follows people."""
    ours, printed = cells["griffiths2008"], published("griffiths2008_table1_correlations")
    fits, sure = _fits(designs, rivals.join(ours)), ~designs.is_doubtful
    lqr, claimed = fits.loc["LQR"], printed.set_index("model").loc["LQR"]
    parabola = _fits(designs, tables.parabola_cells(designs))["pearson"].item()
    published_r = _fits(designs, cells["published"])["pearson_without_doubtful"]["LQR"]
    gap = (ours - cells["published"])[sure].abs().to_numpy().mean()
    yield Heading("Table 1: the difficulty of learning")
    yield (
        "Each cell is a mean absolute deviation (MAD) from the true function over the training "
        "stimuli. L, Q and R are the linear, quadratic and RBF types. The paper does not state its "
        "priors: the GP columns use the preset griffiths2008, whose bounds were chosen from some "
        "thirty settings by comparison with this very table. Byun’s formulas and stimuli are "
        "reconstructed. Two of those rows, the quadratic and the cyclic of Experiment 2, are "
        "doubtful: even their L cells, which are close to the best straight line, miss the "
        "published ones, so the design must differ from Byun’s."
    )
    yield Finding(
        CALIBRATED_AND_RECONSTRUCTED,
        "The GP learner finds hard what people find hard.",
        f"LQR correlates with human difficulty at r = {lqr['pearson']:.2f} [{claimed['pearson']}] "
        f"and by rank at {lqr['spearman']:.2f} [{claimed['spearman']}]. In the 11 rows that are "
        f"not doubtful, the GP cells differ from the published ones by {gap:.3f} on average. The "
        f"correlation is a weak test: a least-squares parabola scores r = {parabola:.2f}, and "
        f"without the doubtful rows LQR has r = {lqr['pearson_without_doubtful']:.2f} "
        f"({published_r:.2f} from the published cells).",
        "Holds." if lqr["pearson"] >= _GOOD_FIT else "Does not hold.",
    )
    yield Exhibit(
        "table1",
        CALIBRATED_AND_RECONSTRUCTED,
        "Table 1, computed [published]. The human column is the published one.",
        designs.rows.join(rivals).join(ours),
        published("griffiths2008_table1").drop(columns=designs.rows.columns),
        ".4f",
    )
    yield Exhibit(
        "table1_correlations",
        CALIBRATED_AND_RECONSTRUCTED,
        "Correlations with human difficulty, computed [published].",
        fits.reset_index(),
        printed.drop(columns="model"),
        ".2f",
    )
    yield Picture.of(
        "difficulty",
        CALIBRATED_AND_RECONSTRUCTED,
        "Table 1 at a glance. The grey line is equality.",
        lambda: figures.difficulty(designs, cells),
    )


def _rivals(
    designs: Designs, runs: Mapping[str, Any], rivals: pd.DataFrame, gps: pd.DataFrame
) -> Iterator[Block]:
    """How the rival models were fitted, and how they compare with the GP."""
    optima = {name: runs[name].optimum for name in RIVALS}
    printed = published("griffiths2008_table1")[list(RIVALS)]
    rival_r, gp_r = _fits(designs, rivals)["pearson"], _fits(designs, gps)["pearson"]
    ahead, behind = (
        ", ".join(gp_r.index[each]) for each in (gp_r > rival_r.max(), gp_r <= rival_r.max())
    )
    sure = ~designs.is_doubtful
    sizes = ", ".join(
        f"{name} {rivals[name][sure].mean():.3f} [{printed[name][sure].mean():.3f}]"
        for name in RIVALS
    )
    yield Heading("The rival models")
    yield from fit_warnings(optima)
    yield (
        "No parameter values are published for ALM or the hybrids, and the hybrids are rebuilt "
        "from one paragraph of the paper. Each has one set of parameters, which minimises its "
        f"error against the true functions over ten blocks, in {FITTED_ORDERS} trial orders. Human "
        "difficulty plays no part. A cell is the error of its response on each trial, before the "
        f"feedback, averaged over ten blocks and {SCORED_ORDERS} other orders."
    )
    yield Finding(
        RECONSTRUCTED_ONLY,
        "The GP models match human difficulty better than their rivals do.",
        f"The best rival here is {rival_r.idxmax()}, at r = {rival_r.max():.2f}. The calibrated GP "
        f"models ahead: {ahead or 'none'}. Not ahead: {behind or 'none'}. The rivals’ columns "
        f"differ from the published ones: outside the doubtful rows their mean cells are {sizes}. "
        "The likely reason is that these rivals are tuned to learn as fast as they can, whereas "
        "the published ones, taken from an earlier review, had other rules, stimuli and "
        "parameters. Their published polynomial and Fourier hybrids miss even a line by up to "
        f"{printed['poly'][designs.rows['function'] == 'linear'].max():g}, which suggests slow "
        "learning. So this comparison neither confirms nor refutes the paper’s.",
        "Undecided.",
    )
    yield Exhibit(
        "rival_parameters",
        RECONSTRUCTED_ONLY,
        "The rivals’ parameters. ALM’s gamma is for x / 100: divide it by 10⁴ for DeLosh’s units.",
        tables.parameters_table(optima),
        style=".3g",
        folded=True,
    )
    final = pd.DataFrame({name: runs[name].after_training for name in RIVALS})
    caption = "The rivals’ MAD after the tenth block."
    yield Exhibit(
        "rivals_trained",
        RECONSTRUCTED_ONLY,
        caption,
        designs.rows.join(final),
        style=".4f",
        folded=True,
    )


def _sampler(
    designs: Designs, runs: Mapping[str, Any], cells: dict[str, pd.DataFrame]
) -> Iterator[Block]:
    """Whether the paper's sampler gives the same table as quadrature."""
    gap = (cells["mcmc"] - cells["griffiths2008"]).abs().to_numpy().max()
    diagnostics = runs["mcmc"].diagnostics
    yield Heading("The paper’s sampler against quadrature")
    yield Finding(
        (Mark.CALIBRATED,),
        "MCMC and quadrature give the same Table 1.",
        f"The largest gap between the sampled cells and the integrated ones is {gap:.4f}: see "
        f"panel (d) above. A cell has {SAMPLER.chains} chains of {SAMPLER.warmup} + "
        f"{SAMPLER.draws} sweeps; R-hat is at most {diagnostics['r_hat'].max():.3f} and the "
        f"effective sample size at least {diagnostics['ess'].min():.0f}. A sweep is the "
        "paper’s two steps and one global proposal. Without that addition, chains can stay with "
        "a noisy line where the posterior favours a curve.",
        "Holds." if gap < 0.005 else "Does not hold.",
    )
    table = designs.rows.join(cells["mcmc"])
    yield Exhibit(
        "table1_mcmc",
        CALIBRATED_AND_RECONSTRUCTED,
        "The GP columns by MCMC.",
        table,
        style=".4f",
        folded=True,
    )


def _settings(
    designs: Designs, runs: Mapping[str, Any], cells: dict[str, pd.DataFrame]
) -> Iterator[Block]:
    """How far the fit to people depends on the priors."""
    table = tables.settings_table(designs, runs["settings"])
    fits = {name: _fits(designs, cells[name]) for name in ("griffiths2008", "default")}
    once, repeated = (rows for _, rows in table.groupby("repeats_counted"))
    as_written = fits["default"]["pearson"]["LQR"]
    is_short = repeated["length_min"] <= 0.1

    def span(rows: pd.DataFrame, column: str = "pearson") -> str:
        return f"{rows[column].min():.2f} to {rows[column].max():.2f}"

    yield Heading("What follows from the model, and what from its settings")
    yield (
        "The default preset is the model as written: wide log-uniform priors (noise 0.001 to 1, "
        "amplitude and length 0.01 to 10), and all ten repeats of a stimulus count. The preset "
        "griffiths2008 expects noise of at least 0.05 and a length of at least 1, caps the "
        "amplitude at 1, and counts each stimulus once."
    )
    yield Finding(
        (Mark.replicated_if(as_written >= _GOOD_FIT), Mark.RECONSTRUCTED),
        "The fit to human difficulty follows from the model as written.",
        f"With the default preset LQR has r = {as_written:.2f} and a "
        f"largest MAD of {cells['default']['LQR'].max():.4f}: its RBF type learns every function. "
        "The published fit needs a learner that cannot learn the cyclic function, which is "
        f"people’s hardest. Counting each stimulus once does that (r from {span(once)}), and so "
        f"does a length of at least 0.3 ({span(repeated[~is_short])}). With neither, r is "
        f"{span(repeated[is_short])} whatever the noise floor. L, Q and LQ have no RBF type, and "
        "fit without any calibration, as any line or parabola does. Without the doubtful rows, r "
        f"runs from {span(table, 'pearson_without_doubtful')} over all these settings.",
    )
    yield Picture.of(
        "settings",
        CALIBRATED_AND_RECONSTRUCTED,
        "LQR’s correlation with human difficulty as its priors change, with and without the two "
        "doubtful rows. The box is griffiths2008, whose upper bounds hold throughout.",
        lambda: figures.settings(table),
    )
    both = pd.concat(fits, names=["preset"]).reset_index()
    both = both.sort_values(
        "model", key=lambda names: names.map(list(MIXTURES).index), kind="stable"
    )
    caption = "Correlations with human difficulty under each preset."
    yield Exhibit(
        "preset_correlations",
        CALIBRATED_AND_RECONSTRUCTED,
        caption,
        both.reset_index(drop=True),
        style=".2f",
    )
    default = designs.rows.join(cells["default"])
    caption = "The GP columns under the default preset, computed [published]."
    yield Exhibit(
        "table1_default",
        RECONSTRUCTED_ONLY,
        caption,
        default,
        cells["published"],
        style=".4f",
        folded=True,
    )
    yield Exhibit(
        "settings",
        CALIBRATED_AND_RECONSTRUCTED,
        "The values behind the figure.",
        table,
        folded=True,
    )
