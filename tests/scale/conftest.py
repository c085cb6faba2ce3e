import numpy as np
import pandas as pd
import pytest

from induce import causal


@pytest.fixture(scope="session")
def ratings():
    """Six simulated people, with their rows interleaved."""
    vary = {"slope": "uniform:0.3,0.7"}
    table = causal.simulate("buehner2003", "delta_p", participants=6, vary=vary)
    return table.sample(frac=1, random_state=0, ignore_index=True)


@pytest.fixture(scope="session")
def design():
    x = np.concatenate([np.linspace(0.2, 0.8, 6), [0.1, 0.5, 0.9]])
    phase = np.repeat(["train", "test"], [6, 3])
    table = pd.DataFrame({"task": "007", "phase": phase, "x": x, "y": 0.5 + np.sin(5 * x) / 4})
    return table.assign(x_min=0, x_max=1, y_min=0, y_max=1)
