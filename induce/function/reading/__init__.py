"""From a table of trials to numbers and their scales."""
