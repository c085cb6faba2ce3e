"""A mixture of Gaussian process experts, and the sampler that solves it."""
