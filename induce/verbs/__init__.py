"""Each verb, written once for every field."""
