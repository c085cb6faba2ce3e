"""What can only be seen in a fresh process."""

import subprocess
import sys

import pytest

TWO_BATCHED_CHOLESKY_GRADIENTS = """
import jax, jax.numpy as jnp, numpy as np
jax.config.update("jax_enable_x64", True)
import jaxgp

x = np.linspace(0, 1, 40)
trials = jaxgp.Trials.collapse(x, np.sin(5 * x))

def slopes(kernel, scales):
    def evidence(scale):
        types = [jaxgp.FunctionType("f", kernel(scale))]
        return jaxgp.log_marginal_likelihoods(types, 0.1, trials)[0]
    return jax.vmap(jax.grad(evidence))(scales)

both = jax.jit(lambda scales: slopes(jaxgp.RBF, scales) + slopes(jaxgp.Periodic, scales))
print(all(np.isfinite(both(np.linspace(0.5, 2, 64))).all() for _ in range(20)))
"""

SINGLE_PRECISION = """
import jax
before = dict(jax.config.values)
import causal, induce.causal, induce.function, jaxgp
print(all(jax.config.values[name] == value for name, value in before.items()))
for _ in range(2):
    jaxgp.RBF()([0.0, 1.0])
    causal.delta_p([1, 2, 3, 4])
"""


def run(program):
    command = [sys.executable, "-W", "always::UserWarning", "-c", program]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)


def test_batched_cholesky_gradients_do_not_deadlock():
    assert run(TWO_BATCHED_CHOLESKY_GRADIENTS).stdout.strip() == "True"


def test_importing_changes_no_setting_and_float32_warns_once():
    result = run(SINGLE_PRECISION)
    assert result.stdout.strip() == "True"
    assert result.stderr.count("jaxgp is running in float32") == 1
    assert result.stderr.count("causal is running in float32") == 1


BOTH_PRECISIONS = """
import jax, jaxgp, induce, pandas as pd
x, y = [0.1, 0.3, 0.5], [0.2, 0.4, 0.7]

def library():
    learner, trials = jaxgp.paper_learner(mixture="L"), jaxgp.Trials.collapse(x, y)
    posterior = jaxgp.Quadrature().infer(learner, trials)
    print(posterior.log_evidence, posterior.log_evidence.dtype)

def verb():
    table, scale = pd.DataFrame({"x": x, "y": y}), {"x_range": (0, 1), "y_range": (0, 1)}
    print(induce.function.predict(table, "gp:mixture=L", **scale)["log_evidence"][0], "float64")

def enable():
    jax.config.update("jax_enable_x64", True)
"""


@pytest.mark.parametrize(
    "steps", ["library(); verb(); enable(); library()", "verb(); library(); verb()"]
)
def test_one_process_may_use_both_precisions(steps):
    values, kinds = zip(
        *map(str.split, run(BOTH_PRECISIONS + steps).stdout.splitlines()), strict=True
    )
    assert sorted(kinds) == ["float32", "float64", "float64"]
    assert list(map(float, values)) == pytest.approx([float(values[0])] * 3, abs=1e-3)
