"""Recognizes credentials, so that settings which hold one are refused and no message shows one."""

import re

_SECRET_WORD = (
    r"api[_-]?key|access[_-]?key|private[_-]?key|subscription[_-]?key|secret|passw|authorization|credential"
    r"|signature|cookie"
)
# How the names of a model's special tokens start, as in `eos_token`. Those tokens are not secrets.
_SPECIAL_TOKEN_PREFIX = r"eos|bos|pad|stop|image|end|start|unk|sep"
# The name of a setting, header or URL parameter whose value is a secret.
_SECRET_NAME = (
    rf"[\w-]*(?:{_SECRET_WORD})[\w-]*"  # client_secret
    rf"|(?:(?!{_SPECIAL_TOKEN_PREFIX})[\w-]*)token"  # access_token, but not eos_token
    r"|(?:x-[\w-]*)?(?:key|auth)"  # key, x-functions-key
    r"|sig|pwd"
)
_PATTERNS = (
    # The user:password of scheme://user:password@host. The negative lookahead rules out host:port.
    r"(?<=://)[^\s/@:]*:(?!\d*(?:[/?#]|$))[^\s@]*(?=@)",
    # Over HTTP a token may stand alone as the user name. Elsewhere, as in ssh://git@host, only a password is secret.
    r"(?:(?<=http://)|(?<=https://))[^\s/@]+(?=@)",
    # user:password@host/path, with no scheme. The lookahead rules out a container image's name:tag@sha256:digest.
    r"(?<![\w/:.-])[\w.-]+:[^\s/@]+(?=@(?!sha256:)[\w.-]+[/:]\w)",
    # A URL's parameter with a secret's name.
    rf"(?<=[?&;#])(?:{_SECRET_NAME})=[^\s&'\"]+",
    # The value of an Authorization header. It must have a digit or "=", so that "Basic understanding" is not one.
    r"\b(?:Bearer|Basic) (?=[\w.~+/=-]*[\d=])[\w.~+/=-]{12,}",
    # A key of OpenAI, Hugging Face, GitHub or GitLab: its prefix, then 20 or more characters that include a digit.
    r"\b(?:sk-|hf_|gh[pos]_|glpat-)(?=[\w-]*\d)[\w-]{20,}",
)
_CREDENTIAL = re.compile("|".join(_PATTERNS), re.IGNORECASE)
# The settings whose keys the user chooses freely, and which are passed on to another system. Only inside these is a
# key's name checked. The text of a value is checked everywhere.
_FREE_FORM_SETTINGS = ("extra_body", "processor", "deepspeed_config", "kwargs")


def redact(text: str) -> str:
    """Replaces each credential in a text with `***`."""
    return _CREDENTIAL.sub("***", text)


def find_credential(node: object, path: tuple[str, ...] = ()) -> str | None:
    """Returns the dotted key of the first value that is, or holds, a credential. Returns None if none does.

    Args:
        node: A tree of settings, or one value.
        path: The keys that lead to `node`.
    """
    # Whatever its name, a value that is empty, 0, true or false holds no secret.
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
        dotted_key = find_credential(child, (*path, str(key)))
        if dotted_key is not None:
            return dotted_key
    return None


def _has_secret_name(path: tuple[str, ...]) -> bool:
    """Returns whether the path's last key lies inside a free-form setting, and has a name such as `api_key`.

    The schema's own keys are exempt, since one such as `api_key_env` only says where a secret is.
    """
    is_free_form = any(key in _FREE_FORM_SETTINGS for key in path[:-1])
    return is_free_form and re.fullmatch(_SECRET_NAME, path[-1], re.IGNORECASE) is not None
