"""The types in the verbs' signatures that are slow to import. They load when something asks."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import pandas as pd
from numpyro.distributions import Distribution

from induce import model, response
from induce.io import sources
from induce.verbs.saved_fit import Fit

Table: TypeAlias = pd.DataFrame
Source: TypeAlias = sources.Source
Model: TypeAlias = str | model.Model
Models: TypeAlias = Model | Sequence[Model] | Mapping[str, Model]
Response: TypeAlias = str | response.Response
SavedFit: TypeAlias = Fit | sources.FileName
Priors: TypeAlias = Mapping[str, Distribution]
Distributions: TypeAlias = Mapping[str, Distribution | str | float]
