"""The result of a fit, and its stored forms."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from induce.io.writing import check_destination, replacing
from induce.messages import InputError
from induce.options import FileName

FORMAT, VERSION = "induce.fit", 2
FIT_SUFFIXES = (".json", ".nc")
_STORED = ("field", "model", "response", "method", "settings", "reading", "statistics")
_TABLES = ("parameters", "conditions", "contrasts")
_WORDS = ("parameter", "participant", "term", "condition", "against", "link", "status")


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """A model's parameters, as fitted to people's responses.

    Args:
        field: `"function"`, `"causal"` or `"choice"`.
        model: The model's name.
        response: The response model's name.
        method: `"gradient"` or `"nuts"`.
        settings: What was fixed.
        reading: How the table was read.
        statistics: How well the model fits.
        parameters: The estimates and their intervals.
        posterior: The draws of NUTS.
        conditions: With formulas, each parameter's value in each condition.
        contrasts: With formulas, the test of each pair of conditions.

    Examples:
        >>> fit = induce.causal.fit("buehner2003", "delta_p", response="least_squares", starts=2)
        >>> list(fit.estimates)
        ['intercept', 'slope', 'gamma', 'response_sd']
    """

    field: str
    model: str
    """Its name in the catalogue or, for a model of your own, `custom:` and its class's."""
    response: str
    """Likewise for the response model."""
    method: str
    settings: dict[str, Any]
    """The values of everything that was not fitted."""
    reading: dict[str, Any]
    """The ranges and other options that the table was read with."""
    statistics: dict[str, Any]
    """The log likelihood, AIC, BIC, RMSE or pseudo-R², counts and `status`."""
    parameters: pd.DataFrame
    """`parameter`, `participant` (empty if shared), `estimate`, `se`, the 95% interval from
    `lower` to `upper`, and `status`. NUTS adds `r_hat` and `ess`. A row for a formula's `term`
    is on the scale of its link, and has a `p_value` with its degrees of freedom `df` or, from NUTS,
    `p_positive`."""
    posterior: Any = None
    """From NUTS, the draws as an `xarray.DataTree`. For ArviZ, use `to_arviz`."""
    _learner: Any = None
    _response: Any = None
    conditions: pd.DataFrame | None = None
    """`parameter`, `condition`, and the value for a typical person, in the parameter's units."""
    contrasts: pd.DataFrame | None = None
    """`parameter`, and one `condition` `against` another. The `estimate` and its test are on the
    scale of the `link`, and the `difference` is in the parameter's units."""
    _coefficients: dict[str, Any] | None = None

    @property
    def formulas(self) -> list[str]:
        """The formulas that the parameters follow."""
        return list(self._coefficients["formulas"]) if self._coefficients else []

    @property
    def estimates(self) -> dict[str, float]:
        """The estimates that all participants share. A term's is under `parameter:term`."""
        shared = self.parameters[self.parameters["participant"] == ""]
        return dict(zip(full_names(shared), shared["estimate"].tolist(), strict=True))

    def to_arviz(self) -> Any:
        """The `posterior`, in the form that the installed ArviZ takes.

        That is an `InferenceData` before ArviZ 1.0, and the tree itself from then on.

        Examples:
            `arviz.summary(fit.to_arviz())`
        """
        if self.posterior is None:
            raise InputError("This fit has no draws. Use the method nuts, and load its .nc file.")
        import arviz

        return arviz.from_datatree(self.posterior) if arviz.__version__ < "1" else self.posterior

    def save(self, path: FileName) -> None:
        """Write a `.json` file; or a `.nc` file, which holds the same and the `posterior` too."""
        path = Path(path).expanduser()
        check_destination(path, FIT_SUFFIXES if self.posterior is not None else (".json",), None)
        record = {"format": FORMAT, "version": VERSION} | {n: getattr(self, n) for n in _STORED}
        record |= {name: _as_records(getattr(self, name)) for name in _TABLES}
        record["coefficients"] = self._coefficients
        text = json.dumps(record, indent=1, allow_nan=False, default=lambda value: value.tolist())
        with replacing(path) as draft:
            if path.suffix.lower() == ".json":
                draft.write_text(text + "\n", "utf-8")
            else:
                tree = self.posterior.copy()
                tree.attrs = {**tree.attrs, "induce_fit": text}
                tree.to_netcdf(draft, engine="h5netcdf")

    @classmethod
    def load(cls, path: FileName) -> "Fit":
        """Read what `save` wrote."""
        path = Path(path).expanduser()
        try:
            record, posterior = _opened(path)
            if record["version"] in range(1, VERSION + 1):
                return cls(**_fields_of(record), posterior=posterior)
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror or error}.") from error
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} is not a saved fit. Make one with: fit --out FILE.json"
            ) from error
        raise InputError(
            f"{path} has format version {record['version']}, and this release reads up to "
            f"{VERSION}. Upgrade induce."
        )

    def __repr__(self) -> str:
        tables = (each.to_string(index=False, max_rows=40) for each in self._to_read())
        return f"{self._headline()}\n" + "\n\n".join(tables)

    def _to_read(self) -> list[pd.DataFrame]:
        """Its tables for a screen. Under formulas, people's own rows would hide the terms."""
        rows = self.parameters
        if not self.formulas:
            return [rows.drop(columns=["term", "p_value"], errors="ignore")]
        rows = rows[rows["participant"] == ""].drop(columns="participant")
        rows = rows[["parameter", "term", *rows.columns.drop(["parameter", "term"])]]
        tables = (each for each in (rows, self.conditions, self.contrasts) if each is not None)
        return [each.dropna(axis="columns", how="all") for each in tables if len(each)]

    def _headline(self) -> str:
        facts = self.statistics
        return (
            f"{self.model} with {self.response} responses, fitted to {facts['responses']:,}: "
            f"log likelihood {facts['log_likelihood']:.2f}, {self._accuracy(4)}, "
            f"status {facts['status']}."
        )

    def _accuracy(self, digits: int) -> str:
        name, words = ("rmse", "RMSE") if "rmse" in self.statistics else ("pseudo_r2", "pseudo-R²")
        return f"{words} {self.statistics[name]:.{digits}g}"


def full_names(rows: pd.DataFrame) -> pd.Series:
    """Each row's parameter, with a colon and its term if it has one."""
    rows = with_terms(rows).astype({"parameter": object, "term": object})
    return (rows["parameter"] + ":" + rows["term"]).str.removesuffix(":")


def with_terms(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with the columns that only a formula fills, which version 1 of the format lacks."""
    missing = {name: it for name, it in {"term": "", "p_value": np.nan}.items() if name not in rows}
    return rows.assign(**missing)  # type: ignore[arg-type]


def _opened(path: Path) -> tuple[dict[str, Any], Any]:
    """A file's record of a fit, and its posterior if it is NetCDF."""
    posterior = None
    if path.suffix.lower() == ".nc":
        import xarray  # It is slow to import.

        with xarray.open_datatree(path, engine="h5netcdf") as tree:
            posterior = tree.load()
    record = json.loads(path.read_bytes() if posterior is None else posterior.attrs["induce_fit"])
    if record["format"] != FORMAT:
        raise KeyError("format")
    return record, posterior


def _fields_of(record: dict[str, Any]) -> dict[str, Any]:
    """A `Fit`'s arguments, from a record of any version. A `KeyError` names what it lacks."""
    tables: dict[str, Any] = {name: _as_table(record.get(name)) for name in _TABLES}
    if not {"parameter", "participant", "estimate"} <= {*tables["parameters"]}:
        raise KeyError("parameters")
    if "status" not in record["statistics"]:
        raise KeyError("status")
    tables["parameters"] = with_terms(tables["parameters"])
    plain = {name: record[name] for name in _STORED}
    return plain | tables | {"_coefficients": record.get("coefficients")}


def _as_records(table: pd.DataFrame | None) -> list[Any] | None:
    if table is None:
        return None
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _as_table(records: list[Any] | None) -> pd.DataFrame | None:
    if records is None:
        return None
    table = pd.DataFrame(records)
    return table.astype(dict.fromkeys(table.columns.difference(list(_WORDS)), float))
