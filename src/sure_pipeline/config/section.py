"""What every section of `params.yaml` is built from.

The docstrings of a section and of its fields are users' documentation: `make docs` publishes them in
`params.schema.json` and docs/reference/configuration.md, with a field's lines joined into one paragraph. Remarks for
developers go in comments.
"""

import re
from collections import Counter
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic_core import PydanticCustomError

from sure_pipeline.core.records import number_as_text

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Precision = Literal["auto", "fastest", "bf16", "fp32"]
Engine = Literal["transformers", "vllm", "llama.cpp"]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$")]


# A user's own judge or scorer, as `package.module:name`.
_PLUGIN_REFERENCE = re.compile(r"\w+(\.\w+)*:\w+")


Revision = Annotated[str | None, BeforeValidator(number_as_text)]


def builtin_or_plugin(*names: str) -> AfterValidator:
    """Returns a validator that accepts one of the built-in `names`, or a user's own `module:name`."""

    def check(value: str) -> str:
        if value not in names and not _PLUGIN_REFERENCE.fullmatch(value):
            raise PydanticCustomError("choice", f"Input should be {', '.join(names)} or your own module:name")
        return value

    return AfterValidator(check)


def refuse_repeats(names: list[str], what: str) -> None:
    """Raises a validation error if one of the `names` occurs twice. `what` is the kind of thing that they name."""
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"more than one {what} is named {name!r}; rename one")


class Section(BaseModel):
    """The base class of all settings: immutable, with no unknown keys. A field's docstring is its description."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, serialize_by_alias=True, use_attribute_docstrings=True
    )
