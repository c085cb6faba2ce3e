"""Counts the work in a compiled GPU program, from its text. These are counts, not timings."""

import math
import re
from typing import NamedTuple

_COMPUTATION = re.compile(r"^(ENTRY )?%([\w.-]+) \(.*?\n(.*?)^}", re.MULTILINE | re.DOTALL)
_INSTRUCTION = re.compile(r"^ +(?:ROOT )?%[\w.-]+ = (\(.*?\)|\S+) ([\w-]+)\((.*)", re.MULTILINE)
_ARRAY = re.compile(r"\b(pred|[a-z]+(\d+))\[([\d,]*)\]")
_WITHOUT_KERNEL = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "after-all"}
_SOLVER = re.compile(r'custom_call_target="[^"]*(solver|triangular|cholesky|lu_pivots)', re.I)
_EIGENSOLVER = re.compile(r'= \(f64\[([\d,]+)\].*custom_call_target="cusolver_syevd')
_LARGEST_WITHOUT_SCRATCH, _SCRATCH_PER_ROW = 32, 24_000
"""The most bytes that an H100 was seen to take, for matrices of 33 to 320 rows."""


class Counts(NamedTuple):
    launches: int = 0
    written: int = 0
    """The bytes of the kernels' results. An update in place counts at its buffer's size."""
    solver_calls: int = 0
    open_loops: int = 0
    """Loops whose length depends on the data, and so are counted as one turn."""


def counts_of(text: str) -> Counts:
    """Of one run, with each loop counted out, and the costlier branch of each condition."""
    found = _COMPUTATION.findall(text)
    bodies = {name: body for _, name, body in found}

    def of_computation(name: str) -> Counts:
        parts = [of_instruction(*each) for each in _INSTRUCTION.findall(bodies[name])]
        return Counts(*map(sum, zip(*parts, strict=True)))

    def of_instruction(result: str, kind: str, rest: str) -> Counts:
        if kind in _WITHOUT_KERNEL or kind.endswith("-done"):
            return Counts()
        if kind == "while":
            known = re.search(r'"known_trip_count":{"n":"(\d+)"', rest)
            turns, body = int(known[1]) if known else 1, of_computation(_named("body", rest)[0])
            every_turn = Counts(*(turns * each for each in body))
            return every_turn._replace(open_loops=body.open_loops + (known is None))
        if kind == "conditional":
            return max(map(of_computation, _named(r"\w+_computations?", rest)))
        if kind == "call":
            return of_computation(_named("to_apply", rest)[0])
        return Counts(1, _bytes(result), int(bool(_SOLVER.search(rest))))

    return of_computation(next(name for is_entry, name, _ in found if is_entry))


def scratch_of(text: str) -> int:
    """The bytes that the largest call of the eigensolver takes, which the compiler leaves out."""
    shapes = ([*map(int, each.split(","))] for each in _EIGENSOLVER.findall(text))
    rows = (math.prod(each[:-1]) for each in shapes if each[-1] > _LARGEST_WITHOUT_SCRATCH)
    return _SCRATCH_PER_ROW * max(rows, default=0)


def _named(attribute: str, instruction: str) -> list[str]:
    """The computations that an instruction names under this attribute."""
    values = re.findall(attribute + r"=({[^}]*}|\S+)", instruction)
    return re.findall(r"%([\w.-]+)", " ".join(values))


def _bytes(result: str) -> int:
    """Libraries also return their scratch space, as signed bytes, which is left out."""
    return sum(
        math.prod(map(int, re.findall(r"\d+", shape))) * max(int(bits or 8) // 8, 1)
        for kind, bits, shape in _ARRAY.findall(result)
        if kind != "s8"
    )
