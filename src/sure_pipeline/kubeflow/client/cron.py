"""Converts ordinary five-field cron expressions to the six-field form that Kubeflow reads."""

import re
from datetime import UTC, datetime

from croniter import CroniterError, croniter

from sure_pipeline.core.errors import InputError

_NAMED = {"@weekly": "0 0 * * 0", "@daily": "0 0 * * *", "@monthly": "0 0 1 * *"}
# The syntax that Kubeflow's parser supports. croniter also accepts L, W, # and H.
_FIELD = re.compile(r"((\*|(\d+|[a-z]{3})(-(\d+|[a-z]{3}))?)(/\d+)?(,|$))+")


def for_kubeflow(expression: str) -> str:
    """Returns six fields, as unambiguous lists of values. Given five, Kubeflow would read the first as seconds."""
    fields = _parse(expression).expanded
    return " ".join(["0", *(",".join(map(str, values)) for values in fields)])


def next_times(expression: str, count: int) -> list[datetime]:
    schedule = _parse(expression)
    return [schedule.get_next(datetime) for _ in range(count)]


def _parse(expression: str) -> croniter:
    fields = _NAMED.get(expression.strip(), expression).lower().split()
    try:
        if len(fields) == 5 and all(map(_FIELD.fullmatch, fields)):
            croniter(" ".join(fields), datetime.now(UTC)).get_next()
            return croniter(" ".join(fields), datetime.now(UTC))
    except CroniterError:
        pass
    raise InputError(
        f"--cron {expression!r} is not a valid schedule. Give minute, hour, day, month and weekday, "
        'as in "0 2 * * 1" for Mondays at 02:00.'
    )
