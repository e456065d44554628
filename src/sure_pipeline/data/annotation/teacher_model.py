"""Resolves the setting `annotate.teacher` to a model that can be asked.

The teacher is the model that writes training data, for the annotate stage, `sure data write` and `sure data grow`.
To *pin* a model is to resolve its name to one exact revision and a digest of its files.
"""

from sure_pipeline.config import AnnotateConfig, Config, ModelConfig
from sure_pipeline.core.images import PixelLimit
from sure_pipeline.inference import endpoint
from sure_pipeline.inference.completions import Responder
from sure_pipeline.inference.responders import build_responder
from sure_pipeline.models.pins import Checkpoint, ModelPin, pin_any_model, pin_vision_model

# Hosted models scale a larger image down to about this size, or refuse it. vLLM would spend tokens on all of it.
_MAX_PIXELS_FOR_A_SERVER = 1_500_000


def pin_teacher(config: Config, base: ModelPin | None = None) -> ModelPin | None:
    """Pins a local teacher to its exact files. Returns None for a teacher behind a server.

    Args:
        config: The run's settings.
        base: The pin of the model to be tuned, which is the teacher unless the settings name another. With None, that
            model is pinned here if it is needed.
    """
    teacher = config.annotate.teacher
    if teacher.endpoint:
        endpoint.read_secret(teacher)  # Fails now if the server's key is not set.
        return None
    if teacher.model is None:
        return base or pin_vision_model(config.model)
    model = ModelConfig(name=teacher.model, revision=teacher.revision, processor=teacher.processor)
    if config.annotate.teacher_sees_images:
        return pin_vision_model(model)
    return pin_any_model(model)  # A text model need not be of a supported vision family.


def load_teacher_model(config: AnnotateConfig, pin: ModelPin | None) -> Responder:
    """Returns the teacher as a model that can be asked.

    Args:
        config: The settings' `chosen_annotate`.
        pin: The result of `pin_teacher`. None means that the teacher is behind a server.
    """
    if pin is None:
        return endpoint.EndpointModel(config.teacher, resizer=PixelLimit(_MAX_PIXELS_FOR_A_SERVER))
    # `build_responder` loads a bare pin as a text-only model, and a `Checkpoint` as a vision model. If the settings
    # name no teacher, the pin is that of the model to be tuned, which is always a vision model.
    is_text_model = config.teacher.model and not config.teacher_sees_images
    model = pin if is_text_model else Checkpoint(pin)
    return build_responder(model, config.batch_size, engine=config.teacher.engine, vllm_args=config.teacher.vllm_args)
