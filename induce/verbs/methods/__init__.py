"""The working parts of the verbs: ways to estimate, to hold out, to rank and to simulate."""
