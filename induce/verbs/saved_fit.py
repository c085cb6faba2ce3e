"""The result of a fit, and its stored forms."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import pandas as pd

from induce.io.writing import check_destination, replacing
from induce.messages import InputError
from induce.options import FileName

FORMAT, VERSION = "induce.fit", 1
FIT_SUFFIXES = (".json", ".nc")
_STORED = ("field", "model", "response", "method", "settings", "reading", "statistics")


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """A model's parameters, as fitted to people's responses.

    Args:
        field: `"function"` or `"causal"`.
        model: The model's name.
        response: The response model's name.
        method: `"gradient"` or `"nuts"`.
        settings: What was fixed.
        reading: How the table was read.
        statistics: How well the model fits.
        parameters: The estimates and their intervals.
        posterior: The draws of NUTS.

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
    """The log likelihood, AIC, BIC, RMSE, counts and `status`."""
    parameters: pd.DataFrame
    """`parameter`, `participant` (empty if shared), `estimate`, `se`, the 95% interval from
    `lower` to `upper`, and `status`. NUTS adds `r_hat` and `ess`."""
    posterior: Any = None
    """From NUTS, the draws as an `xarray.DataTree`. For ArviZ, use `to_arviz`."""
    _learner: Any = None
    _response: Any = None

    @property
    def estimates(self) -> dict[str, float]:
        """The estimates that all participants share."""
        shared = self.parameters[self.parameters["participant"] == ""]
        return dict(zip(shared["parameter"], shared["estimate"].tolist(), strict=True))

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
        rows = self.parameters.astype(object).where(self.parameters.notna(), None)
        record = {"format": FORMAT, "version": VERSION} | {n: getattr(self, n) for n in _STORED}
        record["parameters"] = rows.to_dict("records")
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
        path, posterior = Path(path).expanduser(), None
        try:
            if path.suffix.lower() == ".nc":
                import xarray  # It is slow to import.

                with xarray.open_datatree(path, engine="h5netcdf") as tree:
                    posterior = tree.load()
            record = json.loads(
                path.read_bytes() if posterior is None else posterior.attrs["induce_fit"]
            )
            if record["format"] != FORMAT:
                raise KeyError("format")
            if is_known := record["version"] == VERSION:
                rows = pd.DataFrame(record["parameters"])
                numbers = rows.columns.difference(["parameter", "participant", "status"])
                rows = rows.astype(dict.fromkeys([*numbers, "estimate"], float))
                if not (
                    {"parameter", "participant"} < {*rows} and "status" in record["statistics"]
                ):
                    raise KeyError("status")
                fit = cls(**{n: record[n] for n in _STORED}, parameters=rows, posterior=posterior)
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror or error}.") from error
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} is not a saved fit. Make one with: fit --out FILE.json"
            ) from error
        if not is_known:
            raise InputError(
                f"{path} has format version {record['version']}, and this release reads up to "
                f"{VERSION}. Upgrade induce."
            )
        return fit

    def __repr__(self) -> str:
        return f"{self._headline()}\n{self.parameters.to_string(index=False, max_rows=40)}"

    def _headline(self) -> str:
        facts = self.statistics
        return (
            f"{self.model} with {self.response} responses, fitted to {facts['responses']:,}: "
            f"log likelihood {facts['log_likelihood']:.2f}, RMSE {facts['rmse']:.4g}, "
            f"status {facts['status']}."
        )
