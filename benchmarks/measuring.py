"""Has one model answer suites, and judges it as the gate would. Unlike the gate, it runs no other arm."""

from collections.abc import Sequence

from sure_pipeline.config import Config, Suite
from sure_pipeline.core.results import Judgement
from sure_pipeline.data.suites.reader import read_suites
from sure_pipeline.evaluation.arms import answer_all
from sure_pipeline.evaluation.judgements import Exchange, judge_all
from sure_pipeline.evaluation.judges.pins import load_judge, pin_judge
from sure_pipeline.evaluation.samples import repeat_for_samples
from sure_pipeline.evaluation.scorers.pins import pin_scorer
from sure_pipeline.method.policy import load_policy
from sure_pipeline.models.pins import Checkpoint


class Examiner:
    def __init__(self, config: Config, suites: Sequence[Suite]) -> None:
        self._generate, self._suites = config.generate, read_suites(suites)
        self._policy = load_policy(config.policy)
        self._judge = pin_judge(config.chosen_judge, self._policy)
        self._scorers = {suite.name: pin_scorer(suite, self._judge) for suite in suites if suite.kind == "utility"}
        self.items = self._suites.items

    def examine(self, model: Checkpoint, arm: str = "candidate") -> list[tuple[Exchange, Judgement]]:
        items = self.items
        responses = answer_all({arm: model}, items, self._policy, self._generate)
        exchanges = [
            Exchange(self._suites.cards[item.source].kind, item, response)
            for item, response in zip(repeat_for_samples(items, self._generate.samples), responses, strict=True)
        ]
        judged = {
            (each.suite, each.item): each for each in judge_all(load_judge(self._judge), self._scorers, exchanges, {})
        }
        return [(each, judged[each.item.source, each.item.place]) for each in exchanges]
