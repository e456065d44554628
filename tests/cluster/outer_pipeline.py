"""Another team's pipeline, which has a model gated and then registers it."""

from kfp import dsl, kubernetes

from sure_pipeline import api


@dsl.component(base_image="replaced", install_kfp_package=False)
def train(model: dsl.Output[dsl.Model]):
    """Stands in for training, by handing on the model that the last run trained."""
    import shutil

    shutil.copytree(".sure/cache/last-trained/model", model.path)


@dsl.component(base_image="replaced", install_kfp_package=False)
def announce(verdict: str, version: int):
    assert verdict == "pass"
    assert version == 1


def build(pipeline):
    """Returns the pipeline, for the volume and settings that have this name."""
    gate = api.component("checkpoint_gate", pipeline=pipeline)
    register = api.component("register_gated", pipeline=pipeline)

    @dsl.pipeline(name="outer")
    def outer(image: str):
        trained = train().set_container_image(image).set_caching_options(False)
        kubernetes.mount_pvc(trained, f"{pipeline}-workspace", "/workspace")
        gated = gate(checkpoint=trained.output, image=image, to_register=True, overrides=["registry.name=outer"])
        registered = register(decision=gated.outputs["decision"], plans=gated.outputs["plans"], image=image)
        announce(verdict=gated.outputs["verdict"], version=registered.output).set_container_image(image)

    return outer
