"""The default engine: integrals over hyperparameters on a grid, with an estimate of their error."""
