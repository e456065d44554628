"""Ties `annotate.teacher` to one model, for the stage and for the commands that write data."""

from sure_pipeline.config import AnnotateConfig, Config, ModelConfig
from sure_pipeline.inference import endpoint
from sure_pipeline.inference.completions import Responder
from sure_pipeline.inference.responders import responder_for
from sure_pipeline.models.pins import Checkpoint, ModelPin, pin_files, pin_model


def pin_teacher(config: Config, base: ModelPin | None = None) -> ModelPin | None:
    """Pins a local teacher. Returns None for a teacher behind a server."""
    teacher = config.annotate.teacher
    if teacher.endpoint:
        endpoint.secret_of(teacher)
        return None
    if teacher.model is None:
        return base or pin_model(config.model)
    named = ModelConfig(name=teacher.model, revision=teacher.revision, processor=teacher.processor)
    return pin_model(named) if config.annotate.teacher_sees_images else pin_files(named)


def responder_of(config: AnnotateConfig, pin: ModelPin | None) -> Responder:
    if pin is None:
        return responder_for(config.teacher)
    reads_text_only = config.teacher.model and not config.teacher_sees_images
    return responder_for(pin if reads_text_only else Checkpoint(pin), config.batch_size, engine=config.teacher.engine)
