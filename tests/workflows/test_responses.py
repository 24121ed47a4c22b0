import pytest

from spanjudge.workflows.runtime.messages import Reply, Tokens
from spanjudge.workflows.runtime.responses import read_arguments, read_response


def test_anthropics_input_includes_the_cache_and_its_thinking_is_not_text():
    blocks = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Hi."}, {"type": "tool_use"}]
    usage = {"input_tokens": 5, "output_tokens": 7}
    usage |= {"cache_read_input_tokens": 100, "cache_creation_input_tokens": 20}
    reply = read_response({"type": "message", "content": blocks, "usage": usage})
    assert reply == Reply("Hi.", "Hm.", tokens=Tokens(125, 7, 100, 20))


def test_geminis_output_includes_its_thoughts():
    parts = [{"text": "Hm.", "thought": True}, {"text": "Hi."}, {"functionCall": {}}]
    usage = {"promptTokenCount": 5, "candidatesTokenCount": 7, "thoughtsTokenCount": 30}
    reply = read_response({"candidates": [{"content": {"parts": parts}}], "usageMetadata": usage})
    assert reply == Reply("Hi.", "Hm.", tokens=Tokens(5, 37, reasoning_tokens=30))


def test_a_response_of_another_shape_has_unknown_tokens():
    assert read_response({"object": "response", "usage": {"input_tokens": 5}}).tokens == Tokens()


@pytest.mark.parametrize(
    ("written", "read"),
    [('{"a": 1}', {"a": 1}), ({"a": 1}, {"a": 1}), ("", {}), ("null", {}), ("[1]", "[1]"), ("{a", "{a")],
)
def test_arguments_are_a_dict_or_stay_as_written(written, read):
    assert read_arguments(written) == read
