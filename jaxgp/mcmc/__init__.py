"""The paper's engine: Markov chain Monte Carlo."""
