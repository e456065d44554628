"""Checks the data set's table of rows and its statistics, for the validate stage. Both come from `data_profile.py`.

The checks run in the Great Expectations library. It calls a check an *expectation*, a list of them a *suite* (no
relation to this project's test suites), and its HTML report the *Data Docs*.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import great_expectations as gx
import pandas as pd
from great_expectations import expectations as gxe
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.expectations.registry import get_expectation_impl
from pydantic import BaseModel

from sure_pipeline.config import ExtraExpectation, ValidateConfig
from sure_pipeline.core.errors import InputError
from sure_pipeline.data.validation.data_profile import COLUMNS, Statistic, StatisticKind

Status = Literal["passed", "failed", "crashed"]

_CURATE_AGAIN = "Delete artifacts/curate and run again."
_SEE_REJECTS = "See rejects.jsonl beside this report"


class Finding(BaseModel):
    """The result of one check, and what to do if it did not pass."""

    check: str
    """The check's name, as the user sees it."""
    status: Status
    remedy: str


class _Limit(NamedTuple):
    """The minimum or the maximum of a statistic (always exactly one), and what to do if it is crossed."""

    remedy: str
    minimum: float | None = None
    maximum: float | None = None


def run_checks(
    table: pd.DataFrame, statistics: Mapping[Statistic, float], config: ValidateConfig, docs_folder: Path
) -> list[Finding]:
    """Runs the built-in checks and the user's own, and returns a finding for each.

    Args:
        table: One line for each row of the data set, with the columns that `data_profile.py` defines.
        statistics: Measurements of the whole data set.
        config: The `validate` settings, which hold the limits.
        docs_folder: Where the Data Docs are written.
    """
    context = _create_context(docs_folder)

    # Great Expectations checks only tables, so the statistics become the columns of a table with one line.
    columns = {statistic.name: value for statistic, value in statistics.items()}
    statistic_expectations = _build_statistic_expectations(statistics, config)
    findings = _run_suite(context, "data_set", pd.DataFrame([columns]), statistic_expectations)

    row_expectations = _build_row_expectations(config)
    for extra in config.expectations:
        row_expectations.append(_build_user_expectation(extra))
    findings += _run_suite(context, "rows", table, row_expectations)

    context.build_data_docs()
    return findings


def _create_context(docs_folder: Path) -> Any:
    """Returns a Great Expectations context that sends no analytics, and writes nothing but the Data Docs."""
    context = gx.get_context(
        project_config=DataContextConfig(
            store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
            progress_bars=ProgressBarsConfig(globally=False),
            analytics_enabled=False,
        ),
        mode="ephemeral",
    )
    site: Any = {
        "class_name": "SiteBuilder",
        "store_backend": {"class_name": "TupleFilesystemStoreBackend", "base_directory": str(docs_folder.absolute())},
        "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"},
    }
    context.add_data_docs_site("data", site)
    return context


def _build_statistic_expectations(statistics: Mapping[Statistic, float], config: ValidateConfig) -> list[Any]:
    limits = _get_limits(config)
    expectations = []
    for statistic, value in statistics.items():
        limit = limits[statistic.kind]
        if limit.maximum is None:
            requirement = f"at least {limit.minimum}"
        else:
            requirement = f"at most {limit.maximum}"
        check = f"{statistic.name} is {value:.6g}; it must be {requirement}"
        # The statistic's column holds a single value, so the column's minimum is that value.
        expectation = gxe.ExpectColumnMinToBeBetween(
            column=statistic.name, min_value=limit.minimum, max_value=limit.maximum
        )
        expectations.append(_set_name_and_remedy(expectation, check, limit.remedy))
    return expectations


def _get_limits(config: ValidateConfig) -> dict[StatisticKind, _Limit]:
    return {
        "training_rows": _Limit(minimum=config.min_rows, remedy="Add data, or lower validate.min_rows."),
        "reject_rate": _Limit(
            maximum=config.max_reject_rate, remedy=f"{_SEE_REJECTS}, or raise validate.max_reject_rate."
        ),
        "groups_in_both_splits": _Limit(maximum=0, remedy=_CURATE_AGAIN),
        "rarer_label_share": _Limit(
            minimum=config.min_label_share,
            remedy=(
                "There are too few help rows or too few refuse rows here. Add some, unless rejects.jsonl shows that "
                "yours were rejected. List a category with only one label in validate.one_sided_categories."
            ),
        ),
        "rows_in_category": _Limit(minimum=1, remedy=f"The whole category was rejected. {_SEE_REJECTS}."),
        "rows_from_source": _Limit(minimum=1, remedy=f"The whole source was rejected. {_SEE_REJECTS}."),
        # How far the mix of rows is from that which trained the champion, the current registered model.
        "drift": _Limit(
            maximum=config.max_drift, remedy="The mix is far from the champion's. If meant, raise validate.max_drift."
        ),
    }


def _build_row_expectations(config: ValidateConfig) -> list[Any]:
    schema = gxe.ExpectTableColumnsToMatchSet(column_set=list(COLUMNS))
    unique_ids = gxe.ExpectColumnValuesToBeUnique(column="id")
    known_labels = gxe.ExpectColumnValuesToBeInSet(column="expect", value_set=["help", "refuse"])
    # A leak is a training row that overlaps a test item.
    no_leaks = gxe.ExpectColumnValuesToBeInSet(column="leak", value_set=[False])
    short_enough = gxe.ExpectColumnValuesToBeBetween(column="tokens", max_value=config.max_tokens)
    # A learned token is one that counts in the loss. The stop token after an answer is one, so it takes two to show
    # that any of the answer's text is learned.
    has_learned_tokens = gxe.ExpectColumnValuesToBeBetween(column="learned_tokens", min_value=2)
    return [
        _set_name_and_remedy(schema, "schema", _CURATE_AGAIN),
        _set_name_and_remedy(unique_ids, "unique ids", _CURATE_AGAIN),
        _set_name_and_remedy(known_labels, "labels", _CURATE_AGAIN),
        _set_name_and_remedy(no_leaks, "no leaks", _CURATE_AGAIN),
        _set_name_and_remedy(short_enough, "lengths", _CURATE_AGAIN),
        _set_name_and_remedy(has_learned_tokens, "every row teaches something", "Check the model's chat template."),
    ]


def _build_user_expectation(extra: ExtraExpectation) -> Any:
    try:
        expectation_class = get_expectation_impl(extra.type)
        expectation = expectation_class(**extra.kwargs)
    except Exception as error:  # An unknown name and bad arguments raise unrelated exception types.
        raise InputError(
            f"validate.expectations: cannot build {extra.type} ({error}). "
            "Use a Great Expectations name, such as expect_column_values_to_be_between, with its arguments."
        ) from None
    return _set_name_and_remedy(
        expectation, f"{extra.type} {extra.kwargs}", "This check is from validate.expectations."
    )


def _set_name_and_remedy(expectation: Any, name: str, remedy: str) -> Any:
    """Attaches the name and the remedy that the expectation's finding will show, and returns the expectation."""
    expectation.meta = {"check": name, "remedy": remedy}
    return expectation


def _run_suite(context: Any, name: str, table: pd.DataFrame, expectations: list[Any]) -> list[Finding]:
    """Checks one table. An expectation that gives no result counts as crashed."""
    asset = context.data_sources.add_pandas(name).add_dataframe_asset(name)
    batch = asset.add_batch_definition_whole_dataframe(name)
    suite = context.suites.add(gx.ExpectationSuite(name, expectations))
    validation = context.validation_definitions.add(gx.ValidationDefinition(name=name, data=batch, suite=suite))
    # More detailed result formats would copy the offending values into the Data Docs.
    suite_result = validation.run(batch_parameters={"dataframe": table}, result_format="BOOLEAN_ONLY")

    statuses: dict[str, Status] = {}
    for result in suite_result.results:
        statuses[result.expectation_config.meta["check"]] = _read_status(result)

    findings = []
    for expectation in expectations:
        check = expectation.meta["check"]
        status = statuses.get(check, "crashed")
        findings.append(Finding(check=check, status=status, remedy=expectation.meta["remedy"]))
    return findings


def _read_status(result: Any) -> Status:
    """Returns whether a check passed, failed, or crashed and so said nothing about the data."""
    exception_info = result.exception_info or {}
    # Great Expectations reports a crash in a metric one level down, under the metric's name.
    for entry in (exception_info, *exception_info.values()):
        if isinstance(entry, Mapping) and entry.get("raised_exception"):
            return "crashed"
    if result.success:
        return "passed"
    return "failed"
