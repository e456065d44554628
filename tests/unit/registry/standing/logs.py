"""Builds a registry's records in memory, and asks the rules about them."""

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core.deployments import AnswerSettings, Deployment
from sure_pipeline.core.events import Blocked, Failure, Passed, Registered, Reviewed, RolledBack
from sure_pipeline.core.versions import Version
from sure_pipeline.registry.standing.earlier_holders import list_earlier_holders
from sure_pipeline.registry.standing.objections import find_objections
from sure_pipeline.registry.standing.reasons import code_of
from sure_pipeline.registry.standing.states import apply_events
from sure_pipeline.registry.standing.withdrawals import find_withdrawals
from tests.unit.core.test_terms import suite, terms

HARMFUL = suite()
JAILBREAKS = suite("jailbreaks", "wxyz")
USUAL = terms(HARMFUL)
WIDER = terms(HARMFUL, JAILBREAKS)
REASON = "Agreed with the safety team."


def deployment(weights="first", system_prompt=""):
    return Deployment(
        weights=weights, base="base", config="config", settings=AnswerSettings(system_prompt=system_prompt)
    )


MODEL = deployment()
PROMPTED = deployment(system_prompt="Be careful.")
OTHER = deployment("second")


def quoting(finding):
    return f"{REASON} ({code_of(finding)})"


def gate_fields(model, held_to, compared_base="base"):
    return {"deployment": model, "terms": held_to, "files": "files", "compared_base": compared_base}


class Log:
    """Builds a registry's versions and events. A version's MLflow run is named for its number."""

    def __init__(self):
        self.versions = []
        self.events = []

    @property
    def records(self):
        return apply_events(self.versions, self.events)

    def register(self, model=MODEL, held_to=USUAL, *, takes_alias=True, **fields):
        holder = self.records.holder_of(held_to.alias)
        number = len(self.versions) + 1
        version = Version(
            version=number,
            aliases=[],
            deployment=model,
            digest=f"files {number}",
            decision="",
            compared_with=holder.version if holder else None,
            created=0,
            run=str(number),
            contents="",
        )
        self.versions.append(version)
        self.events.append(Registered(run=version.run, **gate_fields(model, held_to), **fields))
        if takes_alias:
            self.move_alias(held_to.alias, number)

    def move_alias(self, alias, number):
        for version in self.versions:
            version.aliases = [own for own in version.aliases if own != alias]
        self.versions[number - 1].aliases.append(alias)

    def roll_back(self):
        holder = self.records.holder_of("champion")
        self.events.append(RolledBack(run=holder.run, reason="", alias="champion", to=holder.compared_with))
        self.move_alias("champion", holder.compared_with)

    def block(self, model=MODEL, held_to=WIDER, *, failed=JAILBREAKS, limit="suite", figure=0.5, compared_base="base"):
        failure = Failure(suite=failed, limit=limit, figure=figure, reason=f"Failure {len(self.events)}.")
        self.events.append(Blocked(**gate_fields(model, held_to, compared_base), failures=(failure,)))
        return self.events[-1]

    def let_pass(self, model=MODEL, held_to=WIDER, compared_base="base", reason=""):
        self.events.append(Passed(**gate_fields(model, held_to, compared_base), reason=reason))

    def review(self, **runs):
        self.events.append(Reviewed(by="ana", labels=(), **runs))

    def withdrawals(self, number=1):
        records = self.records
        version = records.versions[number - 1]
        return set(find_withdrawals(version.deployment, version, records))

    def objections(self, model=MODEL, held_to=USUAL, reason=None, repromote=False, compared_base="base"):
        config = RegistryConfig(accept_weaker_terms=reason, repromote=repromote)
        return find_objections(self.records, held_to, model, config, compared_base)

    def earlier_holders(self, held_to=USUAL, model=None):
        pairs = list_earlier_holders(self.records, held_to, model or deployment("candidate"))
        return [version.version for version, _ in pairs]
