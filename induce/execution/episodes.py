"""What a field hands over to have a model run: episodes of any size, which it pads on demand."""

import abc
from typing import Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import Int, UInt64

Indices = Int[np.ndarray, " n"]
Tags = UInt64[np.ndarray, " n"]
"""Numbers that are equal where the things that they stand for are."""
Shape = tuple[int, ...]
"""A kind of episode, followed by the sizes that it is padded to."""
_ODD = np.uint64(0x9E3779B97F4A7C15)
_WORTH_TICKING = 2
"""Ticking numbers off a list of all beats hashing them, if the list is at most so much longer."""


class Episodes(abc.ABC):
    """Some calls of a model's `predict`. Their answers are listed one episode after another."""

    identities: Int[np.ndarray, "episodes 2"]
    """The numbers of the participant, and of the episode among theirs."""
    queries: Int[np.ndarray, " episodes"]
    kinds: Int[np.ndarray, " episodes"]
    """Episodes of different kinds cannot share a compiled program."""
    sizes: Int[np.ndarray, "episodes axes"]
    parts: dict[str, Tags]
    """The parts of an episode that others may share, by name. The design comes first."""

    @abc.abstractmethod
    def contents(self, model: Any) -> Tags:
        """Equal for episodes that this model cannot tell apart."""

    @abc.abstractmethod
    def padded(self, which: Indices, shape: Shape, shared: tuple[str, ...]) -> Any:
        """Some episodes, along a first axis. Many of them have the `shared` parts in common."""

    @abc.abstractmethod
    def footprint(self, model: Any, shape: Shape) -> int:
        """The model's own estimate of how many numbers one episode holds at once."""

    def one(self, number: int, shape: Shape) -> Any:
        """One padded episode, as a model's `predict` takes it."""
        return jax.tree.map(lambda each: each[0], self.padded(np.array([number]), shape, ()))

    def slots(self, shape: Shape) -> int:
        """How many answers an episode of this shape has, with its padding."""
        return shape[-1]

    def shape_of(self, number: int) -> Shape:
        """The shape of one episode, unpadded."""
        return int(self.kinds[number]), *np.maximum(self.sizes[number], 1).tolist()


def tagged(*columns: np.ndarray) -> Tags:
    """A hash of each row. Two different rows clash about once in 2⁶⁴ pairs."""
    tags = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        # Tags get summed, so none may be a sum of its columns' hashes, or be 0 for a row of zeros.
        mixed = tags * _ODD + pd.util.hash_array(np.asarray(column)) + _ODD
        tags = pd.util.hash_array(mixed)
    return tags


def distinct(tags: np.ndarray) -> tuple[Indices, Indices]:
    """The first place of each distinct value, and each place's number among those."""
    codes = pd.factorize(tags)[0]
    return first_places(codes), codes


def combinations(*columns: np.ndarray | pd.Series) -> Indices:
    """A number for each row's distinct combination of values, in order of appearance."""
    codes = np.zeros(len(columns[0]), int)
    for column in columns:
        own, values = pd.factorize(np.asarray(column), use_na_sentinel=False)
        codes = pd.factorize(codes * len(values) + own)[0]
    return codes


def first_places(codes: Indices) -> Indices:
    """Where each of the codes 0, 1, … first comes."""
    first = np.empty(codes.max(initial=-1) + 1, int)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return first


def ranked(numbers: Indices) -> tuple[Indices, Indices]:
    """Each number's rank among the distinct ones, and those in order. None may be negative."""
    largest = numbers.max(initial=0)
    if largest > _WORTH_TICKING * len(numbers):
        return pd.factorize(numbers, sort=True)
    is_present = np.zeros(largest + 1, bool)
    is_present[numbers] = True
    return (np.cumsum(is_present) - 1)[numbers], np.flatnonzero(is_present)


def starts_of(lengths: Indices) -> Indices:
    return np.cumsum(lengths) - lengths


def ranges(starts: Indices, lengths: Indices) -> Indices:
    """The numbers of several ranges, one after another."""
    return np.repeat(starts - starts_of(lengths), lengths) + np.arange(lengths.sum())


def in_rows(codes: Indices, width: int) -> Int[np.ndarray, "rows width"]:
    """The places of each code in rows of their own, filled up with −1."""
    sizes = np.bincount(codes)
    heights = -(-sizes // width)
    places = np.full(heights.sum() * width, -1)
    places[ranges(starts_of(heights) * width, sizes)] = np.argsort(codes, kind="stable")
    return places.reshape(-1, width)
