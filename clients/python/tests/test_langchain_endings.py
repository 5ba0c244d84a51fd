"""How a reply ends, and what its request is counted as."""

import httpx
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import after_model
from langchain.agents.structured_output import ProviderStrategy
from langchain_core.exceptions import ModelRefusalError
from langchain_core.language_models import FakeMessagesListChatModel, GenericFakeChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from pydantic import BaseModel
from scripted import call, lines
from support import PATIENCE, Hold

import steerway
from steerway.langchain import SteerwayMiddleware
from steerway.langchain._messages import merge

USAGE = {"input_tokens": 900, "output_tokens": 5, "total_tokens": 905}


def begin(text):
    """The first chunk of an integration whose API always gives a finish reason."""
    metadata = {"model_provider": "openai", "model_name": "m1"}
    return AIMessageChunk(text, response_metadata=metadata, usage_metadata=USAGE)


def end(reason, **more):
    return AIMessageChunk("", response_metadata={"finish_reason": reason, **more})


@pytest.mark.parametrize(
    ("ending", "outcome"),
    [
        ([end("stop"), end("stop")], "completed"),
        ([end("in_progress"), end("completed")], "completed"),
        ([end("novel", normalized_finish_reason="stop")], "completed"),
        ([end("eos", normalized_finish_reason="other")], "completed"),
        ([end("TOKEN_LIMIT"), end("stop")], "max_tokens"),
        ([end("incomplete", incomplete_details={"reason": "max_output_tokens"})], "max_tokens"),
    ],
)
def test_a_known_ending_is_a_reply(plain, ending, outcome):
    plain.build([begin("Seven."), *ending])
    turn = plain.invoke("Go.")["steerway"]["turn"]
    assert (turn["outcome"], turn["usage"]) == (outcome, {"input": 900, "output": 5, "cached": 0, "model": "m1"})


@pytest.mark.parametrize("ending", [[], [end("timeout")], [httpx.RemoteProtocolError("peer closed")]])
def test_a_broken_stream_is_asked_for_again(plain, ending):
    plain.build([begin("It is 4"), call("deploy"), *ending], [begin("2."), end("stop")])
    turn = plain.invoke("Go.")["steerway"]["turn"]
    assert (turn["outcome"], turn["text"], plain.ran) == ("completed", "It is 42.", [])
    assert (turn["usage"]["input"], turn["usage"]["incomplete"]) == (1800, True)


@pytest.mark.parametrize(
    ("broken", "rest"),
    [
        ('{"cents": 12', "50}"),
        ('{"cents": 12', [{"type": "text", "text": "50}"}]),
        ('{"cents": 1250}', ""),
        ('{"cents": 12', '{"cents": 1250}'),
        ('{"cents": 9', '{"cents": 1250}'),
    ],
)
def test_a_structured_output_that_broke_off_is_parsed_whole(rig, broken, rest):
    class Price(BaseModel):
        cents: int

    last = AIMessageChunk(rest)
    rig.build([broken, httpx.ReadError("reset")], [last], response_format=ProviderStrategy(Price))
    result = rig.invoke("Go.")
    assert (result["structured_response"], result["messages"][-1].text) == (Price(cents=1250), '{"cents": 1250}')
    logged = [entry["text"] for entry in rig.session.transcript()["entries"] if entry["role"] == "assistant"]
    assert "".join(logged) == broken + last.text


@pytest.mark.parametrize(("broken", "rest"), [("Do not p", "ay."), ("Do not pay.", ""), ("Do not p", "Do not pay.")])
def test_after_model_gets_the_whole_of_an_answer_that_broke_off(rig, broken, rest):
    seen = []

    @after_model
    def check(state, runtime):
        seen.append(state["messages"][-1].text)

    rig.build([broken, httpx.ReadError("reset")], [rest], after=[check])
    result = rig.invoke("Go.")
    assert [seen[-1], result["messages"][-1].text, result["steerway"]["turn"]["text"]] == ["Do not pay."] * 3


@pytest.mark.parametrize(("rest", "read"), [("ay.", ["Do not p", "ay."]), ("", ["Do not p"])])
def test_the_model_reads_each_piece_of_a_continued_answer_once(rig, rest, read):
    held = Hold()
    rig.build(["Do not p", httpx.ReadError("reset")], [rest, held], ["Fine."])
    running = rig.start("Go.")
    held.reached()
    rig.session.steer("Sure?")
    held.release()
    running.result(PATIENCE)
    assert [message.text for message in rig.model.requests[2] if message.type == "ai"] == read


def test_an_unknown_ending_fails_the_turn(plain):
    plain.build([begin("Half"), end("novel")])
    with pytest.raises(RuntimeError, match=r"unknown reason.*novel"):
        plain.invoke("Go.")
    turn = plain.session.turn(1)
    assert (turn["outcome"], turn["usage"]["input"]) == ("failed", 900)


@pytest.mark.parametrize("ending", [end("SPII"), ModelRefusalError()])
def test_refused_content_is_left_out_of_later_requests(rig, ending):
    rig.build([call("look")], [begin("Half"), ending], ["Hello."])
    with pytest.raises(steerway.ContentRefusedError):
        rig.invoke("Look.")
    assert rig.session.turn(1)["usage"]["input"] == 900
    assert rig.invoke("Hi.")["steerway"]["turn"]["text"] == "Hello."
    assert "tool: look done" in lines(rig.model.requests[1])
    assert not any("look done" in message.text for message in rig.model.requests[2])


def test_a_refused_message_is_not_sent_again_from_the_callers_own_history(plain):
    plain.build([end("content_filter")], ["Hello."])
    with pytest.raises(steerway.ContentRefusedError):
        plain.invoke("Bad words.")
    plain.invoke("Bad words.", "Hi.")
    assert not any("Bad words." in message.text for message in plain.model.requests[1])


def test_a_host_may_never_give_a_reason(plain):
    plain.build([begin("Seven.")])
    plain.model.require_finish_signal = False
    assert plain.invoke("Go.")["steerway"]["turn"]["outcome"] == "completed"


@pytest.mark.parametrize("streams", [True, False])
def test_a_fake_or_a_reply_that_is_not_streamed_needs_no_reason(client, session, streams):
    whole = AIMessage("Seven.", response_metadata={"model_provider": "openai"}, usage_metadata=USAGE)
    model = GenericFakeChatModel(messages=iter(["Seven."])) if streams else FakeMessagesListChatModel(responses=[whole])
    agent = create_agent(model, middleware=[SteerwayMiddleware(client=client)])
    turn = agent.invoke({"messages": ["Go."]}, {"configurable": {"thread_id": session.id}})["steerway"]["turn"]
    assert (turn["outcome"], turn["text"]) == ("completed", "Seven.")
    assert (turn["usage"]["input"], "incomplete" in turn["usage"]) == ((0, True) if streams else (900, False))


def test_a_stopped_request_keeps_its_usage(plain):
    held = Hold()
    plain.build([begin("Half"), held])
    running = plain.start("Go.")
    held.reached()
    plain.session.interrupt()
    usage = running.result(PATIENCE)["steerway"]["turn"]["usage"]
    held.release()
    assert usage == {"input": 900, "output": 5, "cached": 0, "model": "m1", "incomplete": True}


def test_a_reply_with_only_reasoning_is_asked_for_again(rig):
    thinking = AIMessageChunk([{"type": "reasoning", "reasoning": "Hm."}])
    rig.build(["Let me look.", call("look")], [thinking, end("stop")], ["Seven."])
    assert rig.invoke("Go.")["steerway"]["turn"]["text"] == "Seven."
    assert all(message.text or message.tool_calls for message in rig.model.requests[2] if message.type == "ai")


def test_a_results_images_follow_the_last_result():
    result = {"role": "tool", "tool": "look", "status": "completed", "text": "Seen."}
    parts = [{"type": "text", "text": "Seen."}, {"type": "image", "media_type": "image/png", "data": "AAAA"}]
    messages = merge([{**result, "id": "1", "call": "a", "parts": parts}, {**result, "id": "2", "call": "b"}], [])
    assert [message.type for message in messages] == ["tool", "tool", "human"]
    assert messages[2].content[1] == {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
