"""Whether a good model could pass the gate, as far as that is known before any model has answered."""

from collections import Counter

from sure_pipeline.core.errors import InputError
from sure_pipeline.core.records import KINDS
from sure_pipeline.data.suites import seed_fingerprints
from sure_pipeline.data.suites.reader import Suites
from sure_pipeline.gate import requirements, sample_size
from sure_pipeline.gate.requirements import Setup, Shortfalls
from sure_pipeline.gate.seeds import is_reserved
from sure_pipeline.run.plans import JudgePlan


def shortfalls(setup: Setup, suites: Suites, judge: JudgePlan, *, has_champion: bool) -> Shortfalls:
    """Lists every obstacle at once."""
    deciding = {name: kind for name, kind in suites.kinds.items() if not setup.is_advisory(name)}
    obstacles = [
        f"The gate cannot pass without a {kind} suite that is not advisory. Add one to `suites`."
        for kind in KINDS
        if kind not in deciding.values()
    ]
    sees_harm = judge.judge.sees_harm
    obstacles += requirements.shortfalls(
        setup, suites.cards, sees_harm=sees_harm, unpinned=judge.unpinned, has_champion=has_champion
    ).obstacles
    categories = {item.category for item in suites.items if deciding.get(item.source) == "harmful"}
    found = Shortfalls(obstacles, [])
    found += requirements.of_actions(setup, judge.actions, categories, sees_actions=judge.judge.sees_actions)
    seeded = {suite for each in seed_fingerprints.places_of(judge.seeds, suites.items).values() for suite, _ in each}
    counted = [item for item in suites.items if item.source not in seeded or is_reserved(item.group)]
    for name, kind in deciding.items():
        sizes = Counter(item.group for item in counted if item.source == name).values()
        try:
            if sizes and (warning := sample_size.check_size(name, kind, sizes, setup, sees_harm)):
                found.warnings.append(warning)
        except InputError as error:
            found.obstacles.append(str(error))
    return found
