"""Simulated people: their parameters, their trials, their answers and what those can tell."""
