"""Chooses the parameters that control decoding in a request to an OpenAI-compatible server.

Servers differ in the parameters that they accept, so their errors are read to learn which optional ones to leave out.
"""

from collections.abc import Collection, Mapping
from http import HTTPStatus
from typing import Any

from sure_pipeline.core.records import Conversation
from sure_pipeline.inference.completions import Sampling

# The request parameters that are left out if a server rejects them.
_OPTIONAL_PARAMETERS = ("repetition_penalty", "top_k", "min_p", "seed", "top_logprobs", "logprobs", "stream_options")


def build_parameters(
    prompt: Conversation,
    max_new_tokens: int,
    sampling: Sampling | None,
    options: Mapping[str, object],
    rejected: Collection[str],
) -> dict[str, Any]:
    """Returns the fields of a request that control decoding, without those that the server has rejected.

    If it has rejected `max_tokens`, the limit is sent under its newer name, `max_completion_tokens`.
    """
    parameters: dict[str, Any] = dict(options)
    if "max_tokens" in rejected:
        parameters["max_completion_tokens"] = max_new_tokens
    else:
        parameters["max_tokens"] = max_new_tokens

    if sampling is None:
        parameters["temperature"] = 0
    else:
        # Neutral values are sent too. Otherwise vLLM and SGLang would read them from the model's files, and llama.cpp
        # would use its own defaults.
        parameters["temperature"] = sampling.temperature
        parameters["repetition_penalty"] = 1.0
        if sampling.temperature:
            parameters["top_p"] = sampling.top_p
            parameters["seed"] = sampling.seed_for(prompt)
            parameters["top_k"] = sampling.top_k or -1  # -1 turns top-k off.
            parameters["min_p"] = 0.0

    for name in rejected:
        parameters.pop(name, None)
    return parameters


def find_rejected_parameter(error: Any, droppable: Collection[str]) -> str | None:
    """Returns the parameter that a server's error names, if the request can do without it. Otherwise returns None.

    Args:
        error: The `openai.APIStatusError` of a request.
        droppable: Those of the request's parameters that the caller is willing to leave out.
    """
    if error.status_code not in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY):
        return None
    body = error.response.text
    for name in _OPTIONAL_PARAMETERS:
        if error.param:
            is_named = name == error.param
        else:
            is_named = name in body
        if is_named and name in droppable:
            return name
    # A server that rejects `max_tokens` names the parameter that replaces it.
    if "max_completion_tokens" in body and "max_tokens" in droppable:
        return "max_tokens"
    if error.param == "temperature" and "temperature" in droppable:
        return "temperature"
    return None


def build_vllm_parameters(terminator: int | None) -> dict[str, Any]:
    """Returns the fields with which vLLM gives an answer as the model wrote it, and ends it where training did.

    Args:
        terminator: The token that ends an answer, if it is known. The model's own files may not list it.
    """
    # Some models' reasoning tags are special tokens, which vLLM would drop from the answer.
    parameters: dict[str, Any] = {"skip_special_tokens": False, "spaces_between_special_tokens": False}
    if terminator is not None:
        parameters["stop_token_ids"] = [terminator]
    return parameters
