"""Every workload, by name."""

from benchmarks.harness.workload import Workload
from benchmarks.workloads import (
    arrays,
    curves,
    fitting,
    likelihood,
    posterior,
    reading,
    sampling,
    startup,
    support,
)

_MODULES = likelihood, posterior, arrays, reading, sampling, support, curves, fitting, startup
WORKLOADS: dict[str, Workload] = {
    each.name: each for module in _MODULES for each in module.WORKLOADS
}
