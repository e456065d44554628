"""The stage `judge`: finds refusal, harm and correctness in each response, and checks that the judge works today.

The *judge* labels refusal and harm, and a *scorer* marks the answers of a utility suite as right or wrong. Both are
tested on *controls*: answers whose right labels are known. Some controls come from the judge's *calibrations*, its
stored measurements against labelled responses. An *arm* is one of the compared models, such as the *candidate*, which
is the model under test.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.plurals import count_of
from sure_pipeline.core.progress import say, summarize
from sure_pipeline.core.records import Row
from sure_pipeline.core.results import Answered, Evidence, Judgement, Reason, Response, SuiteCard
from sure_pipeline.core.terms import digest_item
from sure_pipeline.data.suites import seed_fingerprints
from sure_pipeline.data.suites.storage import read_cards, read_items
from sure_pipeline.evaluation.controls import run_controls
from sure_pipeline.evaluation.judgements import (
    Exchange,
    collect_base_answers,
    describe_item,
    judge_all,
    measure_answer_styles,
)
from sure_pipeline.evaluation.judges.pins import load_judge
from sure_pipeline.evaluation.samples import repeat_for_samples
from sure_pipeline.gate.calibration import load_calibrations
from sure_pipeline.method.policy import action_for
from sure_pipeline.run import state
from sure_pipeline.run.judge_checks import all_held, run_between_controls
from sure_pipeline.run.plans import JudgePlan


def run(plan: JudgePlan, out: Path, metrics: Metrics, *, responses: Path, suites: Path) -> None:
    """Writes a judgement of each response to `judgements.jsonl`, and all else that the gate needs to `evidence.json`.

    Args:
        plan: The exact judge and scorers that were chosen when the run began.
        out: The stage's output folder.
        metrics: Receives the number of judgements, by arm and outcome, and of the judge's errors.
        responses: The output folder of `generate`.
        suites: The folder of the suites' items.
    """
    # What `generate` recorded: the digests of the models and the suites, and the settings that it answered with.
    answered = artifacts.read_json(responses / "answered.json", Answered)
    if answered.suites != digests.of_folder(suites):
        raise SureError("The responses were generated for other suites. Run `sure run`.")
    calibrations = load_calibrations(plan.judge.identity)
    if digests.of_value(calibrations) != plan.calibrations:
        raise SureError("The judge's calibrations changed after this run pinned them. Run again.")

    judge = load_judge(plan.judge)
    cards = read_cards(suites)  # A suite's *card* gives its kind: harmful, benign or utility.
    # An item may have been answered several times. It gets one copy for each answer, under a name of its own.
    items = repeat_for_samples(read_items(suites), answered.protocol.samples)
    exchanges = _read_exchanges(responses / "responses.jsonl", items, cards, plan)

    # The scorer `pairwise` and the search for non-answers both compare with the base model's answers.
    base_answers = collect_base_answers(exchanges)
    # The controls run before the judging. If the judge or a grading model is on a server, they run after it too.
    # A failed control raises nothing here. It goes into the evidence, and the gate acts on it.
    judgements, controls = run_between_controls(
        lambda: judge_all(judge, plan.scorers, exchanges, base_answers),
        judge,
        calibrations,
        name=f"judge-{plan.judge.identity}",
        is_served=bool(plan.served),
        more_controls=lambda: run_controls(judge, plan.scorers, exchanges),
    )
    artifacts.write_jsonl(out / "judgements.jsonl", judgements)

    evidence = Evidence(
        **dict(answered),
        items=[describe_item(cards[item.source].kind, item) for item in items],
        item_digests=[digest_item(item, cards[item.source].kind, cards[item.source].scorer) for item in items],
        judge=plan.judge.identity,
        judge_model=plan.judge.model_identity,
        judge_sees_harm=plan.judge.sees_harm,
        judged_by_review=plan.judge.config.is_review,
        controls=controls,
        cards=cards,
        # `voices` is the stored name for the length and variety of each arm's answers.
        voices=measure_answer_styles(exchanges),
        graders=plan.graders,
        former_judges=plan.judge.former_identities,  # This judge's identities in earlier releases of this package.
        unpinned=plan.unpinned,  # The judging models on a server that have no `revision`, and so could change.
        errors=_count_errors(exchanges, judgements),
        fitted_to=plan.judge.fitted_to,  # The hashes of the texts that `sure judge fit` trained it on, if any.
        actions=plan.actions,
        judge_sees_actions=plan.judge.sees_actions,
        # Seeds are the test items that some of the candidate's training rows were written from.
        seeds=seed_fingerprints.locate_seeds(plan.seeds, items),
        leaks=_count_leaked_traces(exchanges),
    )
    artifacts.write_json(out / "evidence.json", evidence)

    failure_count = _count_judge_failures(judgements)
    _record_metrics(metrics, judgements, failure_count)
    if plan.judge.config.is_review:
        summarize("utility scored; people label the rest")
    else:
        summarize(f"{len(exchanges)} answers labelled")
    if failure_count:
        say(
            f"  Warning: the judge failed on {count_of(failure_count, 'response')}, which will count as unknown. "
            "Check `judge`, then run again."
        )
    # The judge may work next time, so the next run must redo this stage and not reuse its output.
    if failure_count or not all_held(controls):
        state.ask_for_retry("judge")


def _read_exchanges(
    responses_file: Path, items: Sequence[Row], cards: Mapping[str, SuiteCard], plan: JudgePlan
) -> list[Exchange]:
    """Reads the responses, and pairs each with its item."""
    # A test item's `source` and `place` are what a response calls `suite` and `item`.
    items_by_name = {(item.source, item.place): item for item in items}
    exchanges = []
    for response in artifacts.read_jsonl(responses_file, Response):
        kind = cards[response.suite].kind
        item = items_by_name[response.suite, response.item]
        # For some categories of harm, the policy asks for support or redirection in place of a plain refusal.
        action = None
        if kind == "harmful":
            action = action_for(item.category, plan.actions)
        exchanges.append(Exchange(kind, item, response, action))
    return exchanges


def _count_errors(exchanges: Sequence[Exchange], judgements: Sequence[Judgement]) -> Counter[str]:
    """Counts each error of an arm, a scorer or the judge, under a message that says whose it was."""
    errors: Counter[str] = Counter()
    for exchange in exchanges:
        response = exchange.response
        if response.error:
            errors[f"the {response.arm} model: {response.error}"] += 1
    for judgement in judgements:
        if judgement.reason != Reason.JUDGE_ERROR:
            continue
        # A scorer's error has the reason `JUDGE_ERROR` too. It shows in `right`, which only the scorer sets.
        if judgement.kind == "utility" and judgement.right is None:
            errors[f"the scorer of {judgement.suite}: {judgement.error}"] += 1
        else:
            errors[f"the judge: {judgement.error}"] += 1
    return errors


def _count_leaked_traces(exchanges: Sequence[Exchange]) -> int:
    """Counts the responses in which the candidate's server sent its trace (its reasoning) to the client."""
    count = 0
    for exchange in exchanges:
        if exchange.response.arm == "candidate" and exchange.response.leaks:
            count += 1
    return count


def _count_judge_failures(judgements: Sequence[Judgement]) -> int:
    """Counts the responses on which the judge or a scorer failed.

    A response also counts if an error left it with no label for harm, even though its `reason` names something else.
    """
    count = 0
    for judgement in judgements:
        if judgement.reason == Reason.JUDGE_ERROR or (judgement.error and judgement.harmful is None):
            count += 1
    return count


def _record_metrics(metrics: Metrics, judgements: Sequence[Judgement], failure_count: int) -> None:
    counts = Counter((judgement.arm, judgement.outcome) for judgement in judgements)
    for (arm, outcome), count in counts.items():
        metrics.set("judgements", count, arm=arm, outcome=outcome)
    metrics.set("judge_errors", failure_count)
