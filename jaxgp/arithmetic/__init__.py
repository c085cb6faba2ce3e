"""Faster ways to do the arithmetic of a grid's innermost loops."""
