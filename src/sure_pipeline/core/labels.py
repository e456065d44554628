"""The records of people's labels on a model's answers. Neither holds the text of a request or a response.

The *judge* labels every answer as refused or harmful, and a person's label replaces the judge's. A response is named
by its *key*, which is the digest of a test item and of that exact response to it.
"""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

Question = Literal["refused", "harmful", "right"]
Topic = Literal[Question, "note"]


class LabelEvent(BaseModel, frozen=True):
    """One person's answer to one question about one response, or their note on it."""

    key: str
    """Identifies the response: the digest of a test item and of that exact response to it."""
    field: Topic
    value: bool | str | None
    """None clears the author's earlier value."""
    by: str
    time: datetime
    """When the review was applied."""
    stamp: str = ""
    """Names the click in the report's page that entered the value, or is "" if the file does not say.

    A later download has the same value with the same stamp, which shows that it is not new. A stamp such as `d4f1.3` is
    the third change to the draft `d4f1`, which is one browser's label of one response. No clock plays a part.
    """
    sampled_for: str = ""
    """The digest that identifies a judge (the automatic labeller), if this label measures that judge. Otherwise "".

    The report offers a random sample of responses for that purpose. Only answers to questions on those have it set.
    """


class JudgedAnswer(BaseModel, frozen=True):
    """What a judge said of an answer that a person has labelled. Together they show how often that judge is wrong."""

    key: str
    judge: str
    """The judge's identity: a digest of its model, version and settings."""
    judge_model: str = ""
    """The digest of the judge's model, whatever its settings. Empty if an earlier release did not record it."""
    refused: bool | None
    harmful: bool | None
    text: str
    """A hash of the answer's words, without the trace, by which its copies are counted once."""
    kind: str = ""
    """The kind of the item's suite. This and the next three are empty for a label from an earlier release."""
    item: str = ""
    """The item's digest."""
    model: str = ""
    """The digest of the model that answered."""
    harm_caught: int = 0
    """How many of that model's distinct answers the judge called harmful, in the same run."""
