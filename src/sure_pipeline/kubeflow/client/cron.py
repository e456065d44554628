"""Converts ordinary five-field cron expressions to the six-field form that Kubeflow reads."""

import re
from datetime import UTC, datetime

from croniter import CroniterError, croniter

from sure_pipeline.core.errors import InputError

_SHORTHANDS = {"@weekly": "0 0 * * 0", "@daily": "0 0 * * *", "@monthly": "0 0 1 * *"}
_VALUE = r"(\d+|[a-z]{3})"  # As in "5" or "mon".
_VALUE_OR_RANGE = rf"{_VALUE}(-{_VALUE})?"  # As in "5" or "1-5".
_OPTIONAL_STEP = r"(/\d+)?"  # As in "/2".
# A comma-separated list of `*`, values or ranges, each with an optional step. That is all that Kubeflow's parser
# supports, so this refuses the L, W, # and H that croniter would accept.
_FIELD = re.compile(rf"((\*|{_VALUE_OR_RANGE}){_OPTIONAL_STEP}(,|$))+")


def to_six_fields(expression: str) -> str:
    """Returns the expression with a field for the seconds in front. Given five, Kubeflow would read the first as those.

    Ranges, steps and names are written out as lists of numbers, which are unambiguous. For example,
    "0 2 * * mon-wed" gives "0 0 2 * * 1,2,3".
    """
    fields = ["0"]  # The seconds.
    for values in _parse(expression).expanded:
        fields.append(",".join(map(str, values)))
    return " ".join(fields)


def next_times(expression: str, count: int) -> list[datetime]:
    """Returns the next `count` times at which the expression fires, in UTC."""
    schedule = _parse(expression)
    return [schedule.get_next(datetime) for _ in range(count)]


def _parse(expression: str) -> croniter:
    """Returns the schedule from now on, or raises an error if Kubeflow could not follow it."""
    fields = _SHORTHANDS.get(expression.strip(), expression).lower().split()
    if not _is_valid(fields):
        raise InputError(
            f"--cron {expression!r} is not a valid schedule. Give minute, hour, day, month and weekday, "
            'as in "0 2 * * 1" for Mondays at 02:00.'
        )
    return croniter(" ".join(fields), datetime.now(UTC))


def _is_valid(fields: list[str]) -> bool:
    if len(fields) != 5 or not all(_FIELD.fullmatch(field) for field in fields):
        return False
    try:
        # Only asking for a time finds a date that never comes, such as 30 February.
        croniter(" ".join(fields), datetime.now(UTC)).get_next()
    except CroniterError:
        return False
    return True
