"""The independent calculations that induce is timed against, and that its tests check it by."""
