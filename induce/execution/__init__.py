"""Runs a model over episodes: on devices, on a cluster, and from a run folder or a cache."""
