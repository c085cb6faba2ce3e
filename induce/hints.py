"""The types in the verbs' signatures that are slow to import. They load when something asks."""

from collections.abc import Mapping
from typing import TypeAlias

import pandas as pd
from numpyro.distributions import Distribution

from induce import model, response
from induce.estimation import candidates
from induce.io import sources
from induce.options import FileName
from induce.simulation import population
from induce.verbs.saved.fit import Fit

Table: TypeAlias = pd.DataFrame
Source: TypeAlias = sources.Source
Model: TypeAlias = str | model.Model
Models: TypeAlias = candidates.Models
Response: TypeAlias = str | response.Response
SavedFit: TypeAlias = Fit | FileName
Priors: TypeAlias = Mapping[str, Distribution]
Distributions: TypeAlias = population.Distributions
