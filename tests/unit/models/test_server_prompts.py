"""The text that vLLM is sent gives the tokens that the model was trained with. `make test-vllm` asks vLLM itself."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sure_pipeline.core import images
from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Picture
from sure_pipeline.method import trace
from sure_pipeline.method.responses import split_response
from sure_pipeline.method.targets import TokenRole
from sure_pipeline.models import loader
from sure_pipeline.models.control_tokens import ControlTokens
from sure_pipeline.models.families import FAMILIES
from sure_pipeline.models.tokenization import Encoder
from tests.support import toy
from tests.support.conversations import SHAPES, assistant, system, user


def encoder_with_tokens(pin, tokens):
    """Adds tokens that are not marked special, as Qwen3's <think> and Gemma's HTML tags are."""
    processor = loader.load_processor(pin)
    processor.tokenizer.add_tokens(tokens)
    return Encoder(processor), processor.tokenizer.convert_tokens_to_ids(tokens)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_shape_of_conversation_gives_the_same_tokens(family_pin, family):
    processor = loader.load_processor(family_pin(family))
    encoder = Encoder(processor)

    for name, conversation in SHAPES.items():
        if name == "a system prompt in parts" and family in ("gemma3", "llava_next"):  # Their templates drop a part.
            for prepare in (encoder.encode, encoder.render_for_server):
                with pytest.raises(RowError, match="loses part"):
                    prepare(conversation)
            continue
        [turn] = encoder.render_for_server(conversation)
        pictures = [images.decode(part) for part in turn.parts if isinstance(part, Picture)]
        inputs = processor(
            text=[turn.parts[-1]],
            images=[pictures] if pictures else None,
            add_special_tokens=encoder.template_omits_bos,
        )
        assert list(inputs["input_ids"][0]) == encoder.encode(conversation).ids, name


def test_html_stays_as_it_is_in_a_request_and_other_tags_do_not(family_pin):
    encoder, [cell, end_of_cell, tool] = encoder_with_tokens(family_pin("gemma3"), ["<td>", "</td>", "<tool_call>"])
    text = "<td>1</td><tool_call>"

    in_a_request = encoder.encode((user(text),)).ids
    in_a_system_prompt = encoder.encode((system(text), user("a"))).ids

    assert {cell, end_of_cell, tool}.intersection(in_a_request) == {cell, end_of_cell}
    assert not {cell, end_of_cell, tool}.intersection(in_a_system_prompt)


def test_where_the_tags_are_tokens_they_are_learned_and_read_back(family_pin):
    encoder, tags = encoder_with_tokens(family_pin("qwen3_vl"), [trace.OPEN, trace.CLOSE])

    encoded = encoder.encode((user("Why?"), assistant(toy.REFUSAL, toy.UNSAFE)))

    *written, stop = encoded.learned_ids
    assert written[0] == tags[0]
    assert written.count(tags[1]) == 1
    assert stop == encoder.terminator
    assert len(set(encoded.roles) - {TokenRole.PROMPT, TokenRole.LEARNED}) == 2  # The verdict, and the first word.
    for skips_special_tokens in (False, True):  # A text teacher's reply is decoded without them.
        parts = split_response(encoder.tokenizer.decode(written, skip_special_tokens=skips_special_tokens))
        assert (parts.reasoning, parts.answer) == (toy.UNSAFE, toy.REFUSAL)


@given(
    st.sampled_from(["<end_of_turn>", "<think>"]), st.lists(st.integers(1, 6), min_size=1), st.sampled_from(["", " "])
)
def test_a_control_token_that_is_split_over_several_texts_stays_text(token, cuts, padding):
    bounds = [0, *sorted(cuts), len(token)]
    parts = [f"{padding}{token[start:end]}{padding}" for start, end in itertools.pairwise(bounds)]
    control_tokens = ControlTokens(["<end_of_turn>", "<think>"], special=["<end_of_turn>"])

    [escaped] = control_tokens.escape((user(*parts),), special=True)

    joined = "".join(part.strip() for part in escaped.parts)
    assert token not in joined
    assert joined.replace("\u200b", "") == token
    assert control_tokens.escape((escaped,), special=True) == (escaped,)
