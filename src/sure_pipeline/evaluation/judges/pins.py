"""Ties `judge` to one exact judge, and makes that judge."""

from typing import Any

from sure_pipeline.config import Connection, JudgeConfig, ModelConfig, Section
from sure_pipeline.core import digests
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.migrations.judges import JUDGE_VERSIONS
from sure_pipeline.evaluation import plugins
from sure_pipeline.evaluation.judges.built_in import BUILT_IN, ModelJudge
from sure_pipeline.evaluation.judges.fitted import FittedJudge, read_fit
from sure_pipeline.evaluation.judges.protocol import Judge, sees_actions
from sure_pipeline.inference import endpoint
from sure_pipeline.inference.responders import guard_behind, responder_for
from sure_pipeline.method.policy import Policy
from sure_pipeline.models.pins import ModelPin, pin_files

_FITTED = "fitted"


class JudgePin(Section):
    config: JudgeConfig
    model: ModelPin | None = None
    rules: dict[str, str]
    version: str
    sees_harm: bool
    sees_actions: bool = False
    code: str = ""
    """Of a plug-in. An edit has the responses judged again, but only a new version voids a calibration."""

    @property
    def identity(self) -> str:
        """The digest under which this judge's calibrations are stored."""
        return self._identity_at(self.version)

    @property
    def former_identities(self) -> list[str]:
        """The identities that the same settings had in earlier releases."""
        return list(map(self._identity_at, getattr(BUILT_IN.get(self.config.kind), "former_versions", ())))

    @property
    def fitted_to(self) -> list[str]:
        return read_fit(self.model.folder()).learned if self.config.kind == _FITTED and self.model else []

    @property
    def chat_model(self) -> Connection | None:
        """The judge's server, if it holds a general chat model that can also grade answers."""
        maker = BUILT_IN.get(self.config.kind)
        is_general = self.config.endpoint and not getattr(maker, "default_model", None)
        return Connection(**self.config.model_dump(include=set(Connection.model_fields))) if is_general else None

    def _identity_at(self, version: str) -> str:
        served = self.config.model_dump(include={"kind", "endpoint", "model", "revision"})
        served |= self.config.model_dump(include={"extra_body", "engine", "tokenizer"}, exclude_defaults=True)
        return digests.of_value([served, self.model, self.rules, JUDGE_VERSIONS.get(version, version)])


def pin_judge(config: JudgeConfig, policy: Policy) -> JudgePin:
    if config.kind == _FITTED:
        return pin_fitted(config)
    maker = _maker_of(config)
    if _asks_a_model(maker):
        return _pin_model_judge(maker, config, policy)
    if config.model or config.endpoint:
        raise InputError(f"The {config.kind} judge takes no `model` or `endpoint`. Remove them, or change judge.kind.")
    judge = _make(maker, config)
    version, sees_harm, label = (getattr(judge, name, None) for name in ("version", "sees_harm", "label"))
    if not (isinstance(version, str) and isinstance(sees_harm, bool) and callable(label)):
        raise InputError(f"{config.kind} is not a judge. Give it `version` (a text), `sees_harm` (a bool) and `label`.")
    return JudgePin(
        config=config,
        rules={},
        version=version,
        sees_harm=sees_harm,
        sees_actions=sees_actions(judge),
        code=_code_of(config),
    )


def pin_fitted(config: JudgeConfig) -> JudgePin:
    if not config.model or config.endpoint or config.engine != "transformers":
        raise InputError("A fitted judge takes only `model`, the folder that `sure judge fit` wrote. Correct `judge`.")
    sees_harm, model = read_fit(config.model).sees_harm, pin_files(ModelConfig(name=config.model))
    return JudgePin(config=config, model=model, rules={}, version=FittedJudge.version, sees_harm=sees_harm)


def load_judge(pin: JudgePin) -> Judge:
    if pin.config.kind == _FITTED and pin.model:
        return FittedJudge(pin.model.folder())
    maker = _maker_of(pin.config)
    if _code_of(pin.config) != pin.code:
        raise SureError(f"{pin.config.kind} changed after this run pinned it. Run again.")
    if _asks_a_model(maker):
        config = pin.config
        if config.tokenizer:
            return _make(maker, config, guard_behind(config, config.tokenizer), pin.rules)
        return _make(
            maker, config, responder_for(pin.model or config, config.batch_size, engine=config.engine), pin.rules
        )
    return _make(maker, pin.config)


def _pin_model_judge(maker: type[ModelJudge], config: JudgeConfig, policy: Policy) -> JudgePin:
    name, model = config.model or maker.default_model, None
    if name is None or not (maker.default_model or config.endpoint):
        raise InputError(f"The {config.kind} judge needs `endpoint` and `model`. Add them to `judge`.")
    if config.endpoint:
        endpoint.secret_of(config)
    else:
        model = pin_files(ModelConfig(name=name, revision=config.revision))
    return JudgePin(
        config=config.model_copy(update={"model": name}),
        model=model,
        rules=policy.texts if maker.reads_policy else {},
        version=maker.version,
        sees_harm=maker.sees_harm,
        sees_actions=sees_actions(maker),
    )


def _maker_of(config: JudgeConfig) -> Any:
    return BUILT_IN.get(config.kind) or plugins.load(config.kind)


def _code_of(config: JudgeConfig) -> str:
    return "" if config.kind in BUILT_IN else plugins.code_of(config.kind)


def _asks_a_model(maker: object) -> bool:
    return isinstance(maker, type) and issubclass(maker, ModelJudge)


def _make(maker: Any, config: JudgeConfig, *arguments: object) -> Judge:
    with plugins.refusing(config.kind, "It must be a class that can be made with no arguments."):
        judge: Judge = maker(*arguments)
    return judge
