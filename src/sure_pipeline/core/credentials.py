"""Recognizes credentials, so that settings which hold one are refused and no message shows one."""

import re
from collections.abc import Iterator

_NAME = (
    r"[\w-]*(?:api[_-]?key|access[_-]?key|private[_-]?key|subscription[_-]?key|secret|passw|authorization|credential"
    r"|signature|cookie)[\w-]*|(?:(?!eos|bos|pad|stop|image|end|start|unk|sep)[\w-]*)token|(?:x-[\w-]*)?(?:key|auth)|sig|pwd"
)
_PATTERNS = (
    # Over HTTP a token may stand alone as the user name. Elsewhere, as in ssh://git@host, only a password is secret.
    r"(?<=://)[^\s/@:]*:(?!\d*(?:[/?#]|$))[^\s@]*(?=@)|(?:(?<=http://)|(?<=https://))[^\s/@]+(?=@)",
    r"(?<![\w/:.-])[\w.-]+:[^\s/@]+(?=@(?!sha256:)[\w.-]+[/:]\w)",
    rf"(?<=[?&;#])(?:{_NAME})=[^\s&'\"]+",
    r"\b(?:Bearer|Basic) (?=[\w.~+/=-]*[\d=])[\w.~+/=-]{12,}|\b(?:sk-|hf_|gh[pos]_|glpat-)(?=[\w-]*\d)[\w-]{20,}",
)
_CREDENTIAL = re.compile("|".join(_PATTERNS), re.IGNORECASE)
# The settings whose keys the user chooses freely, and which are passed on to another system.
_PASSED_ON = ("extra_body", "processor", "deepspeed_config")


def redact(text: str) -> str:
    return _CREDENTIAL.sub("***", text)


def places_in(node: object, path: tuple[str, ...] = ()) -> Iterator[str]:
    """The dotted key of each value in a tree of settings that is, or holds, a credential."""
    is_named = any(key in _PASSED_ON for key in path[:-1]) and re.fullmatch(_NAME, path[-1], re.IGNORECASE)
    if (is_named and node and not isinstance(node, bool)) or (isinstance(node, str) and _CREDENTIAL.search(node)):
        yield ".".join(path)
    elif isinstance(node, dict | list | tuple):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from places_in(child, (*path, str(key)))
