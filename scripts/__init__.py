"""Commands that work on the project, or that repeat the figures of its manual."""
