"""From free parameters to a likelihood, and from that to estimates, intervals and draws."""
