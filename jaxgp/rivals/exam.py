"""The extrapolation–association model (DeLosh, Busemeyer & McDaniel, 1997)."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Int

from jaxgp.rivals.alm import Associative, Memory, Network
from jaxgp.rivals.choices import Choices
from jaxgp.rivals.training import Training


class EXAM(Associative):
    """Learns as `ALM`, and answers along a line through a stimulus that it retrieves.

    A stimulus Xᵢ that has been trained so far is retrieved with probability proportional to
    exp(−input_gamma (x − Xᵢ)²). With m the response of ALM, the answer is m(Xᵢ) + slope (x − Xᵢ).
    The slope is that of m between the trained stimuli on each side of Xᵢ, one-sided at the ends,
    and zero until two have been trained.

    Args:
        input_gamma: How narrowly a stimulus excites the input nodes.
        output_gamma: How narrowly feedback excites the output nodes.
        learning_rate: The share of an error that one trial corrects.

    Examples:
        >>> round(jaxgp.EXAM().predict([0.2, 0.4], [0.2, 0.4], [0.9]).mean.item(), 2)
        0.9
    """

    @eqx.filter_jit
    def predict(
        self,
        x: ArrayLike,
        y: ArrayLike,
        queries: ArrayLike,
        *,
        seen: ArrayLike | None = None,
        mask: ArrayLike = True,
        size: int | None = None,
    ) -> Choices:
        """The possible responses to each query. The arguments are those of `ALM.predict`.

        `size` is the most distinct stimuli: by default the number of trials, which is slower.
        """
        training = Training.of(x, y, queries, seen, mask)
        network, (stimuli, first) = Network(self, training), training.exemplars(size)

        def lines(moment: tuple[Memory, Int[Array, ""]]) -> tuple[Array, Array, Array]:
            below, above = _neighbours(known := first < moment[1])
            means = network.respond_to_trained(moment[0], stimuli, known)
            run = jnp.where(below == above, 1, stimuli[above] - stimuli[below])
            # Before any trial every place holds the first response.
            return means, (means[above] - means[below]) / run, known | ~jnp.any(known)

        moments = network.memories(), training.seen
        means, slopes, retrievable = jax.vmap(lines)(moments)
        distances = training.queries[:, None] - stimuli[None]
        logits = jnp.where(retrievable, -self.input_gamma * distances**2, -jnp.inf)
        return Choices(means + slopes * distances, jax.nn.log_softmax(logits))


def _neighbours(known: Bool[Array, " m"]) -> tuple[Int[Array, " m"], Int[Array, " m"]]:
    """The nearest known place on each side of a known one; or else the place itself."""
    places, none = jnp.arange(len(known)), jnp.full((), -1, int)

    def pass_on(nearest: Array, place: Array) -> tuple[Array, Array]:
        found = jnp.where(known[place] & (nearest >= 0), nearest, place)
        return jnp.where(known[place], place, nearest), found

    below, above = (jax.lax.scan(pass_on, none, places, reverse=way)[1] for way in (False, True))
    return below, above
