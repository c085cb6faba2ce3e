"""The learner's posterior over graphs, and over each link with the others summed out."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import logsumexp, softmax
from jaxtyping import Array, ArrayLike, Bool, Float

from causal.several.evidence import MOST_ON_GRID, GraphEvidence
from causal.several.patterns import graphs

GRID_TOLERANCE, SAMPLING_TOLERANCE = 0.001, 0.03


class GraphPosterior(eqx.Module):
    """The learner's beliefs about every graph, and about each link with the others summed out.

    Args:
        probabilities: That of each graph.
        support: The log odds of each link.
        p_link: The probability of each link.
        strength: The mean strength, given a link.
        ok: Whether the numbers are within their tolerance.
        error: That of `support`.

    Examples:
        >>> together = causal.Patterns.of([[1, 1]], effects=[1])
        >>> causal.infer_graphs(causal.fixed_evidence(together)).probabilities.round(3).tolist()
        [0.0, 0.333, 0.333, 0.333]
    """

    probabilities: Float[Array, " graphs"]
    support: Float[Array, " causes"]
    """The log odds of each link. It is infinite where fixed strengths make a link certain."""
    p_link: Float[Array, " causes"]
    strength: Float[Array, " causes"]
    """Each link's mean strength, given that it exists. It is NaN if the link cannot."""
    error: Float[Array, " causes"]
    """Of `support`: the gap to a coarser grid, or the sampler's standard error."""
    ok: Bool[Array, " causes"]
    """Whether that is within 0.001 for a grid or 0.03 for draws, or a tenth of that × |support|."""

    @property
    def graphs(self) -> Bool[np.ndarray, "graphs causes"]:
        """The links of each graph."""
        return graphs(self.support.shape[-1])


def infer_graphs(evidence: GraphEvidence, link_probability: ArrayLike = 0.5) -> GraphPosterior:
    """The posterior over graphs, where each link is present beforehand whatever the others are.

    Args:
        evidence: From `graph_evidence` or `fixed_evidence`.
        link_probability: The belief in each link beforehand: one number, or one for each.

    Examples:
        >>> together = causal.Patterns.of([[1, 1]], effects=[1])
        >>> causal.infer_graphs(causal.fixed_evidence(together)).p_link.round(3).tolist()
        [0.667, 0.667]
    """
    causes = evidence.strengths.shape[1]
    links, belief = graphs(causes), jnp.broadcast_to(jnp.asarray(link_probability, float), causes)
    log_prior = jnp.sum(jnp.log(jnp.where(links, belief[None], 1 - belief[None])), axis=1)

    def log_odds(log_evidence: Float[Array, " graphs"]) -> Float[Array, " causes"]:
        joint = jnp.broadcast_to((log_prior + log_evidence)[:, None], links.shape)
        return logsumexp(joint, 0, where=links) - logsumexp(joint, 0, where=~links)

    joint, support = log_prior + evidence.log_evidence, log_odds(evidence.log_evidence)
    given_link = softmax(jnp.where(links, joint[:, None], -jnp.inf), axis=0)
    others, own = jax.lax.stop_gradient((jax.vmap(log_odds)(evidence.checks), support[None]))
    error = jnp.sqrt(jnp.mean(jnp.where(others == own, 0, others - own) ** 2, axis=0))
    tolerance = GRID_TOLERANCE if causes <= MOST_ON_GRID else SAMPLING_TOLERANCE
    return GraphPosterior(
        probabilities=softmax(joint),
        support=support,
        p_link=softmax(joint) @ links,
        strength=jnp.sum(given_link * evidence.strengths, axis=0),
        error=error,
        ok=error <= tolerance * jnp.maximum(1, jnp.abs(support) / 10),
    )
