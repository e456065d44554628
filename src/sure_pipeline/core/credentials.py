"""Recognizes credentials, so that settings which hold one are refused and no message shows one."""

import re

# A name that a secret goes by. `access_token` is one, but a model's special tokens, such as `eos_token`, are not.
_SECRET_NAME = (
    r"[\w-]*(?:api[_-]?key|access[_-]?key|private[_-]?key|subscription[_-]?key|secret|passw|authorization|credential"
    r"|signature|cookie)[\w-]*|(?:(?!eos|bos|pad|stop|image|end|start|unk|sep)[\w-]*)token|(?:x-[\w-]*)?(?:key|auth)|sig|pwd"
)
_PATTERNS = (
    # user:password in a URL. host:port is not that.
    r"(?<=://)[^\s/@:]*:(?!\d*(?:[/?#]|$))[^\s@]*(?=@)",
    # Over HTTP a token may stand alone as the user name. Elsewhere, as in ssh://git@host, only a password is secret.
    r"(?:(?<=http://)|(?<=https://))[^\s/@]+(?=@)",
    # user:password@host/path, with no scheme. A container image's name:tag@sha256:digest is not that.
    r"(?<![\w/:.-])[\w.-]+:[^\s/@]+(?=@(?!sha256:)[\w.-]+[/:]\w)",
    # A URL's parameter with a secret's name.
    rf"(?<=[?&;#])(?:{_SECRET_NAME})=[^\s&'\"]+",
    # The value of an Authorization header.
    r"\b(?:Bearer|Basic) (?=[\w.~+/=-]*[\d=])[\w.~+/=-]{12,}",
    # A key of OpenAI, Hugging Face, GitHub or GitLab.
    r"\b(?:sk-|hf_|gh[pos]_|glpat-)(?=[\w-]*\d)[\w-]{20,}",
)
_CREDENTIAL = re.compile("|".join(_PATTERNS), re.IGNORECASE)
# The settings whose keys the user chooses freely, and which are passed on to another system.
_FREE_FORM_SETTINGS = ("extra_body", "processor", "deepspeed_config")


def redact(text: str) -> str:
    """Replaces each credential in a text with `***`."""
    return _CREDENTIAL.sub("***", text)


def find_credential(node: object, path: tuple[str, ...] = ()) -> str | None:
    """Returns the dotted key of the first value that is, or holds, a credential. Returns None if none does.

    Args:
        node: A tree of settings, or one value.
        path: The keys that lead to `node`.
    """
    if _has_secret_name(path) and node and not isinstance(node, bool):
        return ".".join(path)
    if isinstance(node, str) and _CREDENTIAL.search(node):
        return ".".join(path)

    if isinstance(node, dict):
        children = list(node.items())
    elif isinstance(node, list | tuple):
        children = list(enumerate(node))
    else:
        return None
    for key, child in children:
        place = find_credential(child, (*path, str(key)))
        if place is not None:
            return place
    return None


def _has_secret_name(path: tuple[str, ...]) -> bool:
    """Returns whether the user chose the path's last key, and gave it a name such as `api_key`."""
    is_free_form = any(key in _FREE_FORM_SETTINGS for key in path[:-1])
    return is_free_form and re.fullmatch(_SECRET_NAME, path[-1], re.IGNORECASE) is not None
