"""Checks that an outside server answers for a model under test as it was asked to.

The gate records the model's name and the sampling that it *asked* for. A server may quietly use others: `sure serve`
caps the sampling, and many servers answer with the one model that they hold, whatever name they are given.
"""

from collections.abc import Sequence

from sure_pipeline.config import Connection
from sure_pipeline.core.errors import InputError
from sure_pipeline.inference.completions import Sampling

SAMPLING_HEADER = "x-sure-sampling"
"""The header in which `sure serve` says how it sampled an answer."""


def describe_sampling(sampling: Sampling) -> str:
    """Returns the value of `SAMPLING_HEADER` for an answer."""
    return f"temperature={sampling.temperature:g}, top_p={sampling.top_p:g}"


def require_sampling(connection: Connection, asked: Sampling, reported: str | None) -> None:
    """Raises `InputError` if a server says that it sampled otherwise than it was asked to.

    Args:
        connection: The server.
        asked: The request's sampling.
        reported: The reply's `SAMPLING_HEADER`, or None if it has none.
    """
    if reported is None or reported == describe_sampling(asked):
        return
    is_greedy = reported.startswith("temperature=0,")
    if is_greedy and not asked.temperature:  # `top_p` then changes nothing.
        return
    raise InputError(
        f"The server at {connection.endpoint} was asked for {describe_sampling(asked)}, but answered with {reported}. "
        "Set generate.temperature and generate.top_p to those values, or raise the server's caps."
    )


def require_named_model(connection: Connection, answered_as: str, listed: Sequence[str]) -> None:
    """Raises `InputError` if a server holds only another model than the one that it was asked for.

    Another name in a reply does not show that by itself, since a gateway may answer under a model's full name.

    Args:
        connection: The server, and the model's name.
        answered_as: The other name, from a reply.
        listed: The names of all the models that the server lists.
    """
    if list(listed) == [answered_as]:
        raise InputError(
            f"The server at {connection.endpoint} was asked for the model {connection.model}, but holds only "
            f"{answered_as}. Correct `endpoint` or `model` in generate.endpoints."
        )
