"""What every section of `params.yaml` is built from."""

import re
from collections import Counter
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic_core import PydanticCustomError

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Precision = Literal["auto", "fastest", "bf16", "fp32"]
Engine = Literal["transformers", "vllm", "llama.cpp"]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$")]


def number_as_text(value: object) -> object:
    """YAML takes `revision: 1` for a number. A decimal still needs quotes, since 1.10 would lose its 0."""
    return str(value) if type(value) is int else value


Revision = Annotated[str | None, BeforeValidator(number_as_text)]


def named_or_plugged(*names: str) -> AfterValidator:
    def check(value: str) -> str:
        if value not in names and not re.fullmatch(r"\w+(\.\w+)*:\w+", value):
            raise PydanticCustomError("choice", f"Input should be {', '.join(names)} or your own module:name")
        return value

    return AfterValidator(check)


def refuse_repeats(names: list[str], what: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"more than one {what} is named {name!r}; rename one")


class Section(BaseModel):
    """The docstring under each field is its description in the JSON Schema and in the reference."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, serialize_by_alias=True, use_attribute_docstrings=True
    )
