"""Keeps the mistakes that are easy to make in a model of one's own from passing silently."""
