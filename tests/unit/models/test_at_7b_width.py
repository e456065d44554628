"""The checks of `wide_model.py`, on a CPU. `make test-gpu` has them too."""

import pytest

from tests.support import wide_model

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("wide model")]


@pytest.fixture(scope="module")
def wide_pin(tmp_path_factory):
    return wide_model.build(tmp_path_factory.mktemp("wide"))


@pytest.mark.parametrize("shares_prefix", [False, True])
def test_decoding_gives_the_logits_of_transformers(wide_pin, shares_prefix):
    wide_model.assert_decodes_like_transformers(wide_pin, shares_prefix=shares_prefix)


def test_a_packed_batch_gives_the_loss_and_gradients_of_transformers(wide_pin):
    wide_model.assert_trains_like_transformers(wide_pin)
