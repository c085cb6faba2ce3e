"""The default engine: integrals over hyperparameters on a grid, with an estimate of their error.

Read `spectrum`, `grid`, `mixture` and `moments` in that order, and then `engine`, which joins them.
They use these words, and in each `einsum` these letters.

- A *shape* (l) is one setting of the hyperparameters that change the kernel matrix by more than a
  factor, such as the RBF's length. Each needs an eigendecomposition of its own.
- A *ratio* (r) is ρ = amplitude / σ. A *node* of the grid is a shape with a ratio.
- A *gain* is 1 / (λ + ρ⁻²), for one eigenvalue λ (i, j or k).
- A *parity class* (c) holds the shapes that are at odd nodes on the same axes.
- A *stack* holds types of one form, such as both kinds of line, which are solved together.
- The training stimuli are m, and the queries q.
"""
