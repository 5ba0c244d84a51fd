"""What the model and the caller are given."""

import pytest
from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from rig import Rig
from scripted import call, lines
from support import PNG


def test_earlier_messages_survive_one_with_the_same_words(rig):
    rig.build(["Done."])
    rig.invoke("Yes.", ("ai", "Which?"), "Order 7.", ("ai", "Sure?"), "Yes.")
    assert [m.text for m in rig.model.requests[0]] == ["Yes.", "Which?", "Order 7.", "Sure?", "Yes."]


@pytest.mark.parametrize("keeper", ["nobody", "caller", "checkpointer"])
def test_opening_messages_are_logged_and_reach_the_second_turn_once(client, keeper):
    rig = Rig(client, client.session(f"opening-{keeper}"), False, InMemorySaver() if keeper == "checkpointer" else None)
    rig.build(["r0"], ["r1"])
    lookup = [
        AIMessage("", tool_calls=[{"id": "c", "name": "look", "args": {}}]),
        ToolMessage("Late.", tool_call_id="c"),
    ]
    start = [("system", "Be brief."), ("ai", "Welcome."), "Order 7.", *lookup, ("ai", "It is late."), "q0"]
    rig.invoke(*start)
    rig.invoke(*([*start, ("ai", "r0")] if keeper == "caller" else []), "q1")
    said = ["Welcome.", "Order 7.", "", "Late.", "It is late.", "q0", "r0", "q1"]
    assert [m.text for m in rig.model.requests[0]] == ["Be brief.", *said[:-2]]
    assert [m.text for m in rig.model.requests[1]] == (said if keeper == "nobody" else ["Be brief.", *said])
    assert [entry["text"] for entry in rig.session.transcript()["entries"]] == [*said, "r1"]


def test_opening_messages_that_cannot_be_logged_still_reach_the_model(client, caplog):
    rig = Rig(client, client.session("opening-unfit"))
    rig.build(["r0"])
    rig.invoke(ToolMessage("No call asked for this.", tool_call_id="c"), "q0")
    assert [m.text for m in rig.model.requests[0]] == ["No call asked for this.", "q0"]
    assert "no log of its opening messages" in caplog.text


@pytest.mark.parametrize("imported", [False, True])
def test_a_session_that_is_configured_first_has_the_opening_messages_that_it_was_given(client, caplog, imported):
    rig = Rig(client, client.session(f"opening-configured-{imported}"))
    rig.build(["r0"])
    rig.session.configure(agent="external", history=[{"role": "assistant", "text": "Welcome."}] if imported else None)
    rig.invoke(("ai", "Welcome."), "q0")
    assert [m.text for m in rig.model.requests[0]] == ["Welcome.", "q0"]
    assert ("no log of its opening messages" in caplog.text) != imported


def test_a_history_that_the_caller_keeps_is_not_doubled(plain):
    plain.build(["r0"], ["r1"], ["r2"])
    plain.invoke("Context.", "q0")
    plain.invoke("Context.", "q0", ("ai", "r0"), "q1")
    plain.invoke("q1", ("ai", "r1"), "q2")
    assert [m.text for m in plain.model.requests[1]] == ["Context.q0", "r0", "q1"]
    assert [m.text for m in plain.model.requests[2]] == ["Context.q0", "r0", "q1", "r1", "q2"]


def test_the_callers_stream_has_each_token_once(rig):
    rig.build(["Old."], ["Let me ", "look.", call("look")], ["New ", "answer."])
    rig.invoke("First.")
    streamed = [message.text for message, _ in rig.stream("Second.", "messages") if message.text]
    assert streamed == ["Let me ", "look.", "look done", "New ", "answer."]


def test_history_that_the_caller_passes_again_is_not_doubled(plain):
    plain.build(["B."], ["D."], ["F."])
    start = [("system", "Be brief."), ("user", "Hi."), ("ai", "Hello."), ("user", "A?")]
    plain.invoke(*start)
    result = plain.invoke(*start, ("ai", "B."), ("user", "C?"))
    plain.invoke(*result["messages"], "E?")
    said = ["Be brief.", "Hi.", "Hello.", "A?", "B.", "C?", "D.", "E?"]
    assert [message.text for message in plain.model.requests[2]] == said


def test_a_redaction_reaches_the_checkpointer(client, session):
    rig = Rig(client, session, checkpointer=InMemorySaver())
    rig.build(["Noted."], ["Gone."])
    session.redact(rig.invoke("The secret.")["steerway"]["message"]["id"])
    result = rig.invoke("Again.")
    assert len(result["messages"]) == 4
    assert "secret" not in str(rig.model.requests[1]) + str(result["messages"])


def test_provider_data_comes_back_with_renamed_calls(plain):
    def reply():
        blocks = [{"type": "thinking", "signature": "s", "index": 0}, {"type": "tool_use", "id": "look", "index": 1}]
        usage = {"input_tokens": 7, "output_tokens": 2, "total_tokens": 9}
        return [AIMessageChunk(blocks, additional_kwargs={"sig": "k"}, usage_metadata=usage), call("look")]

    plain.build(reply(), reply(), ["Done."], ["Again."])
    # The last reply reports no usage.
    usage = plain.invoke("Look twice.")["steerway"]["turn"]["usage"]
    assert usage == {"input": 14, "output": 4, "cached": 0, "incomplete": True}
    plain.invoke("More.")
    again, result = plain.model.requests[3][3:5]
    assert (again.content[0]["signature"], again.additional_kwargs) == ("s", {"sig": "k"})
    assert again.content[1]["id"] == again.tool_calls[0]["id"] == result.tool_call_id != "look"


def test_an_image_reaches_the_model(plain):
    plain.build(["A dot."])
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}
    plain.invoke({"role": "user", "content": [{"type": "text", "text": "What?"}, image]})
    assert plain.model.requests[0][0].content[1] == {"type": "image", "base64": PNG, "mime_type": "image/png"}


def test_the_input_of_a_failed_turn_is_not_sent_again(plain):
    plain.build([ValueError("bad key")], ["OK."])
    with pytest.raises(ValueError, match="bad key"):
        plain.invoke("q0")
    plain.invoke("q0", "q1")
    assert lines(plain.model.requests[1]) == ["human: q0", "human: q1"]


def test_an_image_by_url_is_refused_by_name(plain):
    plain.build()
    with pytest.raises(ValueError, match="by its URL"):
        plain.invoke({"role": "user", "content": [{"type": "image", "url": "http://127.0.0.1/a.png"}]})
