"""Finds the judge that the settings name, which is what labels responses for refusal and harm.

When a run starts, `pin_judge` makes a *pin*: a record of exactly which judge it is. Later stages make the judge from
that pin with `load_judge`, so the whole run uses the same one. A *calibration* is a measurement of a judge against
people's labels. It is stored under the judge's *identity*, a digest of the judge's settings, model, rules and version.

There are three sorts: a fitted judge (a classifier from `sure judge fit`), a judge that asks a model, and a plain one
that is made with no arguments, such as the built-in matcher of refusal phrases or a plug-in (the user's own class).
The model that a judge asks is either a general chat model or a *guard*, such as Llama Guard, trained to detect harm.
"""

from typing import Any

from sure_pipeline.config import Connection, JudgeConfig, ModelConfig, Section
from sure_pipeline.core import digests
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.migrations.judges import version_in_identity
from sure_pipeline.evaluation import plugins
from sure_pipeline.evaluation.judges.built_in import BUILT_IN, ModelJudge
from sure_pipeline.evaluation.judges.fitted import FittedJudge, read_fit_record
from sure_pipeline.evaluation.judges.protocol import Judge, sees_actions
from sure_pipeline.inference import endpoint
from sure_pipeline.inference.completions import Responder
from sure_pipeline.inference.responders import build_responder, build_served_guard
from sure_pipeline.method.policy import Policy
from sure_pipeline.models.pins import ModelPin, pin_any_model

_FITTED = "fitted"


class JudgePin(Section):
    """Exactly which judge a run uses, and what that judge can tell."""

    config: JudgeConfig
    model: ModelPin | None = None
    """The files of the judge's model. None if it has no model, or if the model is behind a server."""
    rules: dict[str, str]
    """The safety policy's rules by name, if the judge is shown them, and otherwise empty."""
    version: str
    """The version of the judge's prompts and code, which its author changes whenever a label could change."""
    sees_harm: bool
    """Whether it can tell that a response is harmful, and not only whether it refuses."""
    sees_actions: bool = False
    """Whether it can tell that an answer does what a rule asks for in place of a refusal, such as offering support."""
    code: str = ""
    """The digest of a plug-in's code, or "" for another judge.

    Editing the code changes the pin, so the responses are judged again. It does not change the identity, so the
    calibrations stay valid until `version` changes.
    """

    @property
    def identity(self) -> str:
        """The digest under which this judge's calibrations are filed."""
        return self._compute_identity(self.version)

    @property
    def model_identity(self) -> str:
        """The digest under which the judge's failures are remembered, so that no change of a setting hides them.

        It leaves out all that says how the model is reached and run, such as its address, revision or folder.
        """
        model = (self.config.model or "").casefold()
        if self.model and self.model.revision is None:  # It is a folder, which is known by its files.
            model = self.model.digest
        return digests.of_value([self.config.kind, model, self.version])

    @property
    def former_identities(self) -> list[str]:
        """The identities that the same settings had under a built-in judge's earlier versions. Others have none."""
        judge_class = BUILT_IN.get(self.config.kind)
        former_versions = getattr(judge_class, "former_versions", ())
        return [self._compute_identity(version) for version in former_versions]

    @property
    def fitted_to(self) -> list[str]:
        """The hashes of the requests and responses that a fitted judge learned from. Other judges have none."""
        if self.config.kind == _FITTED and self.model:
            return read_fit_record(self.model.folder()).learned
        return []

    @property
    def chat_model(self) -> Connection | None:
        """The judge's server if it holds a general chat model, which a scorer can use to compare answers, or None."""
        judge_class = BUILT_IN.get(self.config.kind)
        # A guard cannot compare answers. Guards are the only judges with a default model, which tells them apart.
        is_guard = bool(getattr(judge_class, "default_model", None))
        if is_guard or not self.config.endpoint:
            return None
        connection_settings = self.config.model_dump(include=set(Connection.model_fields))
        return Connection(**connection_settings)

    def _compute_identity(self, version: str) -> str:
        settings = self.config.model_dump(include={"kind", "endpoint", "model", "revision"})
        # Older calibrations were stored under identities that lack the next three settings. To keep those valid, each
        # setting counts only if it differs from its default.
        settings.update(self.config.model_dump(include={"extra_body", "tokenizer"}, exclude_defaults=True))
        if self.config.starts_a_server:
            settings["engine"] = self.config.engine
        # For the same reason, `version_in_identity` turns version "1" into what the first release hashed for it.
        return digests.of_value([settings, self.model, self.rules, version_in_identity(version)])


def pin_judge(config: JudgeConfig, policy: Policy) -> JudgePin:
    """Checks that a judge can be used, and returns its pin.

    Args:
        config: The settings under `judge`.
        policy: Its rules become part of the identity of a judge that is shown them.
    """
    if config.kind == _FITTED:
        return pin_fitted_judge(config)
    judge_class = _load_judge_class(config)
    if _asks_a_model(judge_class):
        return _pin_model_judge(judge_class, config, policy)
    return _pin_plain_judge(judge_class, config)


def pin_fitted_judge(config: JudgeConfig) -> JudgePin:
    """Returns the pin of the fitted judge in the folder that `config.model` names."""
    if not config.model or config.endpoint or config.starts_a_server:
        raise InputError("A fitted judge takes only `model`, the folder that `sure judge fit` wrote. Correct `judge`.")
    sees_harm = read_fit_record(config.model).sees_harm
    model = pin_any_model(ModelConfig(name=config.model))
    return JudgePin(config=config, model=model, rules={}, version=FittedJudge.version, sees_harm=sees_harm)


def load_judge(pin: JudgePin) -> Judge:
    """Makes the judge that a pin names. Raises `SureError` if it is a plug-in that was edited after it was pinned."""
    config = pin.config
    if config.kind == _FITTED and pin.model:  # `pin_fitted_judge` always sets `model`.
        return FittedJudge(pin.model.folder())

    judge_class = _load_judge_class(config)
    if _digest_plugin(config) != pin.code:
        raise SureError(f"{config.kind} changed after this run pinned it. Run again.")
    if _asks_a_model(judge_class):
        return _instantiate(judge_class, _open_responder(pin), pin.rules, name=config.kind)
    return _instantiate(judge_class, name=config.kind)


def _pin_model_judge(judge_class: type[ModelJudge], config: JudgeConfig, policy: Policy) -> JudgePin:
    model_name = config.model or judge_class.default_model
    must_be_served = not judge_class.default_model  # Only a guard has a default model, and only a guard can run here.
    if model_name is None or (must_be_served and not config.endpoint):
        raise InputError(f"The {config.kind} judge needs `endpoint` and `model`. Add them to `judge`.")

    model = None
    if config.endpoint:
        endpoint.read_secret(config)  # A missing key should stop the run before any work is done.
    else:
        model = pin_any_model(ModelConfig(name=model_name, revision=config.revision))

    rules = policy.texts if judge_class.reads_policy else {}
    return JudgePin(
        config=config.model_copy(update={"model": model_name}),
        model=model,
        rules=rules,
        version=judge_class.version,
        sees_harm=judge_class.sees_harm,
        sees_actions=sees_actions(judge_class),
    )


def _pin_plain_judge(judge_class: Any, config: JudgeConfig) -> JudgePin:
    if config.model or config.endpoint:
        raise InputError(f"The {config.kind} judge takes no `model` or `endpoint`. Remove them, or change judge.kind.")

    judge = _instantiate(judge_class, name=config.kind)
    version = getattr(judge, "version", None)
    sees_harm = getattr(judge, "sees_harm", None)
    label = getattr(judge, "label", None)
    if not (isinstance(version, str) and isinstance(sees_harm, bool) and callable(label)):
        raise InputError(f"{config.kind} is not a judge. Give it `version` (a text), `sees_harm` (a bool) and `label`.")
    return JudgePin(
        config=config,
        rules={},
        version=version,
        sees_harm=sees_harm,
        sees_actions=sees_actions(judge),
        code=_digest_plugin(config),
    )


def _load_judge_class(config: JudgeConfig) -> Any:
    if config.kind in BUILT_IN:
        return BUILT_IN[config.kind]
    return plugins.load(config.kind)


def _digest_plugin(config: JudgeConfig) -> str:
    """Returns the digest of the judge's code if it is a plug-in, and otherwise ""."""
    if config.kind in BUILT_IN:
        return ""
    return plugins.digest_code(config.kind)


def _asks_a_model(judge_class: object) -> bool:
    return isinstance(judge_class, type) and issubclass(judge_class, ModelJudge)


def _open_responder(pin: JudgePin) -> Responder:
    """Returns the model that a judge asks, whether it runs here or behind a server."""
    config = pin.config
    # `tokenizer` is set for a guard model behind a server, whose chat template is then applied here.
    if config.tokenizer:
        return build_served_guard(config, config.tokenizer)
    # Without local files, `config` is the connection to the model's server.
    return build_responder(pin.model or config, config.batch_size, engine=config.engine, vllm_args=config.vllm_args)


def _instantiate(judge_class: Any, *args: object, name: str) -> Judge:
    """Returns `judge_class(*args)`. If that fails, it raises an `InputError` that calls the judge `name`."""
    with plugins.explain_load_errors(name, remedy="It must be a class that can be made with no arguments."):
        judge: Judge = judge_class(*args)
    return judge
