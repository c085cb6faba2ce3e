"""The calls with which the release d6db8e6 began the folders under tests/data/run_v1/begun."""

import pandas as pd

import induce
from induce import function

DISPLAY = {"x_range": (0, 10), "y_range": (0, 20)}
TRIALS = pd.DataFrame({"x": [1, 2, 3, 5, 6], "y": [2, 4.5, 5.5, None, None]})


class Stretched(function.GP):
    gain: float = induce.parameter(1, 0.1, 3)

    def predict(self, cache, episode, key):
        return induce.Prediction(self.gain * super().predict(cache, episode, key).mean)


def blocks(**run):
    design = TRIALS.assign(block=[0, 0, 1, 2, 2])
    return function.simulate(design, "exam", participants=4, piece_size=2, **DISPLAY, **run)


def displays(**run):
    design = TRIALS.merge(pd.DataFrame({"participant": [1, 2], "x_max": [10, 20]}), "cross")
    options = {"participants": 8, "piece_size": 4, "summary": True, "y_range": (0, 20)}
    return function.simulate(design.assign(x_min=0), "exam", **options, **run)


def subclass(**run):
    people = TRIALS.merge(pd.DataFrame({"participant": range(4)}), "cross")
    people["response"] = people.eval("1.5 * x + participant").where(people["y"].isna())
    model = Stretched(mixture="L", preset="griffiths2008", noise_min=0.01)
    options = {"response": "least_squares", "settings": {"weight_negative_linear": 0.1}}
    options |= {"individual": "all", "starts": 1, "piece_size": 2}
    return function.fit(people, model, **options, **DISPLAY, **run).parameters
