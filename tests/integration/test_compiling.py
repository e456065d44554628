"""Training with `torch.compile`, in real worker processes on the CPU."""

import pytest
import torch

from sure_pipeline.core import workspace
from tests.support.training_runs import launched, outcome_of, trained_here, weights

pytestmark = pytest.mark.slow


def assert_like_eager(pin, outcome):
    eager = outcome_of(trained_here(pin, "eager"))
    assert outcome.losses == pytest.approx(eager.losses, rel=1e-5)
    torch.testing.assert_close(weights("run"), weights("eager"), atol=2e-5, rtol=0)


def test_a_compiled_model_learns_the_same_and_its_code_is_kept(tiny_pin):
    outcome = launched(tiny_pin, "run", compile=True, engine="torch", gpus=0)

    assert outcome.compiled
    assert any(workspace.KERNELS.rglob("*.so"))
    assert_like_eager(tiny_pin, outcome)


def test_if_compiling_fails_training_starts_again_without_it(tiny_pin, monkeypatch, capfd):
    monkeypatch.setenv("CXX", "false")

    outcome = launched(tiny_pin, "run", compile=True, engine="torch", gpus=0)

    assert "Compiling the model failed" in capfd.readouterr().err
    assert not outcome.compiled
    assert_like_eager(tiny_pin, outcome)
