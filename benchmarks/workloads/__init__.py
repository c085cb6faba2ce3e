"""Every workload, by name."""

from benchmarks.workload import Workload
from benchmarks.workloads import (
    arrays,
    curves,
    fitting,
    likelihood,
    posterior,
    sampling,
    startup,
    support,
)

WORKLOADS: dict[str, Workload] = {
    each.name: each
    for module in (likelihood, posterior, arrays, sampling, support, curves, fitting, startup)
    for each in module.WORKLOADS
}
