"""One page about a fit: its estimates, its checks, and a paragraph of methods."""

import base64
import html
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from induce.catalogue import CUSTOM
from induce.estimation.formulas.link import Link
from induce.estimation.respondent import Respondent
from induce.execution.run_folder import versions
from induce.io.writing import replacing
from induce.messages import counted
from induce.settings import settings_of
from induce.verbs.reporting.references import REFERENCES
from induce.verbs.saved.fit import Fit

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; margin: 1em 0 } img { max-width: 100% }
th, td { padding: 0.2em 0.7em; text-align: left; border-bottom: 1px solid #ddd }
"""
_PROFILED = " Where the log likelihood was not quadratic, intervals and tests followed its profile."
_INTERVALS = {
    "cluster-robust": "Standard errors of what people share allowed for clustering by participant."
    + _PROFILED,
    "curvature": "Standard errors came from the curvature of the log likelihood." + _PROFILED,
    "marginal": "Random effects by participant were integrated out by adaptive quadrature (Naylor "
    "& Smith, 1982). Standard errors came from the curvature of that likelihood or from "
    "clustering by participant. The clustered error was used wherever it was the larger for an "
    "effect within people, and for other terms where it exceeded the first at p < 0.25."
    + _PROFILED,
    "posterior": "Estimates are posterior medians, with central 95% intervals.",
}
_RANGES = {
    "x_range": "The x axis",
    "y_range": "The y axis",
    "rating_range": "The rating scale",
    "prior_range": "The scale of the priors",
}
_ERROR_UNITS = {"function": "a share of the y axis", "causal": "in points of the rating scale"}
_ROWS = {"train": "training", "test": "test", "all": "training and test"}
_GIVEN = {
    "earlier": "The model answered each trial from the training trials before it.",
    "all": "The model answered each trial from all of its episode's training, later trials too.",
}
_CAPTIONS = {
    "term": "A term is on the scale of its parameter's link, and any other row in its own units.",
    "against": "Each pair of conditions is tested on the scale of the link.",
    "condition": "Each condition's value is that of a typical person, in the parameter's units.",
}
_ONE_PERSON = " A row marked one_person rests on a single participant, so its interval is no test."


def write_report(
    path: Path,
    fit: Fit,
    respondent: Respondent,
    own_priors: list[str],
    check: Any,
    draw: Callable[..., None],
) -> None:
    """Write one HTML file that needs no other. `draw` plots the `check` to a path."""
    with tempfile.TemporaryDirectory() as folder:
        draw(picture := Path(folder) / "check.png", check)
        image = base64.b64encode(picture.read_bytes()).decode()
    methods, title = _methods(fit, respondent, own_priors), html.escape(f"A fit of {fit.model}")
    parts = [
        f"<!doctype html><html lang='en'><meta charset='utf-8'><title>{title}</title>",
        f"<style>{_STYLE}</style><h1>{title}</h1>{_paragraph(fit._headline())}",
        f"{_paragraph(_criteria(fit))}<h2>Estimates</h2>",
        *(_paragraph(_caption(each)) + _table(each) for each in fit._to_read()),
        "<h2>Checks</h2>",
        _paragraph(
            "A statistic fails if the people's values would be unusual for the fitted model."
        ),
        _table(check.table),
        f"<img alt='Each statistic beside its band' src='data:image/png;base64,{image}'>",
        f"<h2>Methods</h2>{_paragraph(methods)}<h2>References</h2>",
        *(_paragraph(source) for name, source in REFERENCES.items() if name in methods),
    ]
    with replacing(path) as draft:
        draft.write_text("\n".join(parts) + "\n</html>\n", "utf-8")


def _criteria(fit: Fit) -> str:
    """What a table of rival models would need, and the unit of the headline's error."""
    facts = fit.statistics
    known = (name for name in ("aic", "bic") if facts.get(name) is not None)
    sentences = [f"{name.upper()} is {facts[name]:.2f}." for name in known]
    if fit.field in _ERROR_UNITS:
        sentences.append(f"The RMSE is {_ERROR_UNITS[fit.field]}.")
    return " ".join(sentences)


def _methods(fit: Fit, respondent: Respondent, own_priors: list[str]) -> str:
    """A paragraph for a paper."""
    known = versions()
    sentences = [
        *_about_the_model(fit, respondent),
        *_about_the_data(fit),
        _about_the_estimates(fit, own_priors),
        *_about_the_intervals(fit),
        "We compared the data with responses that were simulated from the fit, for the same people "
        "and trials (Gelman et al., 1996).",
        f"The analysis used induce {known['induce'] or '(from source)'} on JAX {known['jax']} "
        "(Bradbury et al., 2018).",
    ]
    return " ".join(sentences)


def _about_the_intervals(fit: Fit) -> Iterator[str]:
    yield _INTERVALS[method := fit.statistics["intervals"]]
    if fit.formulas and method in ("cluster-robust", "marginal"):
        yield (
            "Clustered errors had a small-sample correction and degrees of freedom after Bell "
            "and McCaffrey (2002)."
        )


def _about_the_model(fit: Fit, respondent: Respondent) -> Iterator[str]:
    facts, model = fit.statistics, respondent.model
    origin = ", reconstructed from" if model.reconstructed else ", from"
    cites = next(each for each in type(model).__mro__ if "source" in vars(each))
    if fit.model.startswith(CUSTOM) and cites.__module__.startswith("induce."):
        origin = ", which we adapted from a model of"
    source = f"{origin} {model.source}" if model.source else ""
    # A table of means, or one that names nobody, counts as one participant.
    people = f" from {facts['participants']:,} participants" if facts["participants"] > 1 else ""
    yield (
        f"We fitted the model {fit.model}{source}, with the response model {fit.response}, to "
        f"{counted(facts['responses'], 'response')}{people}."
    )
    free = [name for name in respondent.parameters if name not in fit.settings]
    yield f"The free parameters were {', '.join(free)}."
    own = fit.parameters["parameter"][fit.parameters["participant"] != ""].unique()
    if len(own) and not fit.formulas:
        source = "" if fit.posterior is None else ", drawn from a population that was fitted too"
        yield f"Each participant had their own {', '.join(own)}{source}."
    if fixed := _fixed(fit, respondent):
        yield f"We fixed {', '.join(fixed)}."
    for text in fit.formulas:
        name = text.partition(" ")[0]
        link = Link(respondent.parameters[name]).name
        yield f"On the {link} scale, {name} followed the formula {text}."


def _fixed(fit: Fit, respondent: Respondent) -> list[str]:
    """The settings that a reader could not assume: those off their defaults, or usually fitted."""
    declared = settings_of(respondent.model) | settings_of(respondent.response)
    usually_free = {name for name, it in respondent.parameters.items() if it.fitted}
    usually_free -= {*fit.reading.get("unused", ())}
    return [
        f"{name} = {value:g}" if isinstance(value, float) else f"{name} = {value}"
        for name, value in fit.settings.items()
        if value is not None and (name in usually_free or value != declared[name].default)
    ]


def _about_the_data(fit: Fit) -> Iterator[str]:
    """How the table was read, as far as the estimates depend on it."""
    reading = fit.reading
    for name, subject in _RANGES.items():
        if ends := reading.get(name):
            yield f"{subject} was taken to run from {ends[0]:g} to {ends[1]:g}."
        elif name in ("x_range", "y_range") and name in reading:
            yield (
                f"{subject} was scaled for each episode, by the range that the table gave it or "
                "else by the span of its own values."
            )
    # Without --rows and --given, a fit records what is given only if it is of training trials.
    is_of_tests = "given" in reading and reading["given"] is None
    if rows := reading.get("rows", "test" if is_of_tests else None):
        yield f"The responses were those on {_ROWS[rows]} trials."
    if given := reading.get("given"):
        yield _GIVEN[given]
    if direction := reading.get("direction"):
        yield f"Questions for which the table gave no direction were taken as {direction!r}."
    if codes := reading.get("missing"):
        yield f"We read {' and '.join(map(str, codes))} as no value, except as a label."
    if where := reading.get("where"):
        words = (re.sub(r"(.+?)\s*!=\s*$", r"a value for \1", each) for each in where)
        yield f"We used only the rows with {' and '.join(words)}."
    if missing := fit.statistics["missing_responses"]:
        yield f"We left out {counted(missing, 'response')} that lacked an answer or evidence."
    if reading.get("has_priors"):
        yield "The table held people's stated priors, which any model that takes a prior is given."


def _about_the_estimates(fit: Fit, own_priors: list[str]) -> str:
    facts = fit.statistics
    if fit.posterior is None:
        return (
            f"The parameters were estimated by maximum likelihood, from {facts['starts']} starts."
        )
    chains, draws = fit.posterior["sample_stats"]["diverging"].shape
    exceptions = f", but for those of {', '.join(own_priors)}" if own_priors else ""
    return (
        f"The posterior was sampled by NUTS (Hoffman & Gelman, 2014) in NumPyro "
        f"{versions()['numpyro']} (Phan et al., 2019), in {chains} chains of {draws:,} draws, of "
        f"which {facts['divergences']:,} diverged. Priors were the toolkit's defaults{exceptions}."
    )


def _caption(table: pd.DataFrame) -> str:
    caption = next((text for column, text in _CAPTIONS.items() if column in table), "")
    has_single_case = "one_person" in set(table.get("status", ()))
    return caption + _ONE_PERSON if has_single_case else caption


def _paragraph(text: str) -> str:
    return f"<p>{html.escape(text)}</p>"


def _table(table: pd.DataFrame) -> str:
    return table.to_html(
        index=False, border=0, na_rep="", float_format="{:.3g}".format, escape=True
    )
