"""What is particular to the OpenAI Agents SDK: handoffs, guardrails and output types."""

import asyncio
import json

import httpx2
import pytest
from adapters import OpenAIAgents, call
from agents import (
    GuardrailFunctionOutput,
    LocalShellTool,
    ModelSettings,
    OpenAIResponsesModel,
    OutputGuardrailTripwireTriggered,
    RunConfig,
    RunInputQueue,
    ToolGuardrailFunctionOutput,
    function_tool,
    handoff,
    input_guardrail,
    output_guardrail,
    tool_output_guardrail,
)
from agents.testing import ScriptedModel, assistant_message, function_call
from openai import AsyncOpenAI
from pydantic import BaseModel
from support import PATIENCE, PNG, Hold, dying_after, statuses

from steerway import ContentRefusedError
from steerway.openai_agents import agent_loop


@pytest.fixture
def make(server, session):
    session.send("Go.")
    return lambda *replies: OpenAIAgents(server.url, session.id, *replies)


def logged(session):
    events = []
    for event in session.events():
        events.append(event)
        if event["type"] == "turn.ended":
            return json.dumps([events, session.turn(1), session.transcript()])
    raise AssertionError("the events ended")


def team(rig, **options):
    """Both agents have a tool named refund."""

    def agent(name, **more):
        refund = function_tool(rig.tool("refund", f"{name}'s refund"), needs_approval=True)
        return rig.agent(name, instructions=f"You are {name}.", tools=[refund], **more)

    billing = agent("billing")
    return agent_loop(agent("triage", handoffs=[handoff(billing, **options) if options else billing]))


def test_an_approval_after_a_handoff_resumes_at_the_right_agent(make, session):
    handed = []
    before = make([call("transfer_to_billing")], [call("refund")])
    assert before.run(team(before, on_handoff=handed.append))["outcome"] is None
    session.answer(session.info()["questions"][0]["id"], approve=True)
    after = make(["Refunded."], ["Hello."])
    assert after.run(team(after, on_handoff=handed.append))["text"] == "Refunded."
    assert (before.ran, after.ran, len(handed)) == ([], ["billing's refund"], 1)
    session.send("Hello?")
    after.run(team(after))
    assert [request[0] for request in after.requests] == ["You are billing.", "You are triage."]


def test_an_approval_beside_a_handoff_resumes_at_the_agent_that_asked(make, session):
    rig = make([call("transfer_to_billing"), call("refund")], ["Done."])
    rig.run(team(rig))
    session.answer(session.info()["questions"][0]["id"], approve=True)
    assert rig.run(team(rig))["text"] == "Done."
    assert (rig.ran, rig.requests[1][0]) == (["triage's refund"], "You are billing.")


def test_a_skipped_handoff_leaves_the_turn_with_its_agent(make, session):
    handed = []
    rig = make([asking := Hold(), call("transfer_to_billing")], ["Staying."])
    run = rig.start(team(rig, on_handoff=handed.append))
    asking.reached()
    session.steer("Do not pass me on.")
    asking.release()
    assert run.result(PATIENCE)["text"] == "Staying."
    assert (handed, rig.requests[1][0]) == ([], "You are triage.")


@output_guardrail
def no_secrets(context, agent, output):
    return GuardrailFunctionOutput(None, "hunter2" in output)


def test_text_that_an_output_guardrail_blocks_is_nowhere(make, session):
    rig = make(["Is it hunter2?", call("look")], ["It is ", "hunter2."])
    with pytest.raises(OutputGuardrailTripwireTriggered):
        rig.run(rig.loop(output_guardrails=[no_secrets]))
    assert (session.turn(1)["outcome"], session.turn(1)["text"]) == ("failed", "")
    assert "It is" not in logged(session)


def test_a_stop_shows_nothing_that_an_output_guardrail_has_not_passed(make, session):
    rig = make(["It is hunter2", answering := Hold()], ["Fine."])
    run = rig.start(rig.loop(output_guardrails=[no_secrets]))
    answering.reached()
    session.interrupt()
    assert run.result(PATIENCE)["outcome"] == "interrupted"
    assert "hunter2" not in logged(session)
    session.send("Something else.")
    assert rig.run(rig.loop(output_guardrails=[no_secrets]))["text"] == "Fine."


def test_an_input_guardrail_checks_steers_too(make, session):
    @input_guardrail
    def polite(context, agent, input):
        return GuardrailFunctionOutput(None, "Idiot" in json.dumps(input))

    rig = make([call("look")], ["Hello."])
    looking = rig.hold("look")
    run = rig.start(rig.loop(input_guardrails=[polite]))
    looking.reached()
    session.steer("Idiot.")
    looking.release()
    with pytest.raises(ContentRefusedError, match="polite"):
        run.result(PATIENCE)
    assert len(rig.requests) == 1
    session.send("Sorry.")
    assert rig.run(rig.loop(input_guardrails=[polite]))["text"] == "Hello."


def test_a_result_that_a_tool_guardrail_rejects_is_not_logged(make, session):
    @tool_output_guardrail
    def withhold(data):
        return ToolGuardrailFunctionOutput.reject_content("Withheld.")

    rig = make([call("look")], ["Done."])
    rig.run(agent_loop(rig.agent(tools=[function_tool(rig.tool("look"), tool_output_guardrails=[withhold])])))
    assert (rig.ran, rig.requests[1][-1]) == (["look"], "[failed]\nWithheld.")
    assert "look done" not in logged(session)


class Price(BaseModel):
    cents: int


def test_an_output_type_ends_the_turn(make):
    rig = make(['{"cents": 5}'])
    assert rig.run(rig.loop(output_type=Price))["output"] == {"cents": 5}


def test_a_crash_right_behind_the_answer_does_not_complete_the_turn_without_its_output(make, monkeypatch):
    rig = make(['{"cents": 5}'], ['{"cents": 5}'])
    with dying_after("/reply", monkeypatch):
        assert rig.run(rig.loop(output_type=Price)).get("output") == {"cents": 5}


def test_a_forced_tool_is_not_forced_again_when_the_run_starts_over(make, session):
    rig = make([call("deploy")], ["Deployed.", answering := Hold()], ["You are welcome."], [call("deploy")], ["Ok."])
    loop = rig.loop(model_settings=ModelSettings(tool_choice="deploy"))
    run = rig.start(loop)
    answering.reached()
    session.steer("Thanks.")
    answering.release()
    run.result(PATIENCE)
    session.send("Again.")
    rig.run(loop)
    assert ["tool_choice" in body for body in rig.bodies] == [True, False, False, True, False]


def test_a_tool_that_times_out_has_not_completed(make):
    async def deploy() -> str:
        await asyncio.Event().wait()

    rig = make([call("deploy")], ["It hung."])
    turn = rig.run(agent_loop(rig.agent(tools=[function_tool(deploy, timeout=0.01)])))
    assert (statuses(turn), "timed out" in rig.requests[1][-1]) == ([("deploy", "failed")], True)


def test_an_approval_inside_an_agent_as_a_tool_fails_that_call(make):
    rig = make([call("expert", input="Pay.")], ["I could not."])
    expert = rig.agent("expert", tools=[function_tool(rig.tool("pay"), needs_approval=True)])
    expert.model = ScriptedModel([[function_call("pay", {}, call_id="c")]])
    turn = rig.run(agent_loop(rig.agent(tools=[expert.as_tool("expert", "Pays.")])))
    assert (turn["text"], statuses(turn), rig.ran) == ("I could not.", [("expert", "failed")], [])


def test_a_tool_that_would_act_outside_the_gate_is_refused(make):
    rig = make()
    with pytest.raises(ValueError, match="LocalShellTool would run outside the gate"):
        rig.run(agent_loop(rig.agent(tools=[LocalShellTool(print)])))


def test_a_tool_that_did_not_run_gives_no_final_output(make, session):
    rig = make([call("pay")], [call("deploy")])
    rig.run(rig.loop(tool_use_behavior="stop_on_first_tool"))
    session.answer(session.info()["questions"][0]["id"], approve=False)
    turn = rig.run(rig.loop(tool_use_behavior="stop_on_first_tool"))
    assert (turn["text"], statuses(turn)) == ("deploy done", [("pay", "denied"), ("deploy", "completed")])


def test_an_agent_as_a_tool_is_one_call(make):
    rig = make([call("expert", input="Why?")], ["Done."])
    expert = rig.agent("expert").clone(model=ScriptedModel([[assistant_message("Because.")]]))
    turn = rig.run(agent_loop(rig.agent(tools=[expert.as_tool("expert", "Knows.")])))
    assert (turn["text"], rig.requests[1]) == ("Done.", ["Go.", "Because."])


@pytest.mark.parametrize("ids", [None, "omit"])
def test_the_responses_api_gets_its_own_items_back_and_can_reach_its_limit(make, session, ids):
    thought = {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "opaque"}
    look = {"type": "function_call", "id": "fc", "call_id": "c", "name": "look", "arguments": "{}"}
    text = {"type": "message", "id": "m", "role": "assistant", "content": [{"type": "output_text", "text": "It is"}]}
    script, inputs = [("completed", [thought, look]), ("incomplete", [text])], []

    def respond(request):
        inputs.append(json.loads(request.content)["input"])
        status, output = script.pop(0)
        usage = {"input_tokens": 7, "output_tokens": 2, "total_tokens": 9}
        event = {
            "type": f"response.{status}",
            "response": {"id": "r", "status": status, "output": output, "usage": usage},
        }
        return httpx2.Response(
            200, headers={"Content-Type": "text/event-stream"}, text=f"data: {json.dumps(event)}\n\n"
        )

    rig = make()
    session.send([{"type": "image", "media_type": "image/png", "data": PNG}], mode="inject")
    http = httpx2.AsyncClient(transport=httpx2.MockTransport(respond))
    model = OpenAIResponsesModel("m", AsyncOpenAI(api_key="none", base_url=rig.url, http_client=http))
    turn = rig.run(agent_loop(rig.agent(), run_config=RunConfig(model=model, reasoning_item_id_policy=ids)))
    if ids:
        del thought["id"]
    assert (turn["outcome"], turn["text"], turn["usage"]["input"]) == ("max_tokens", "It is", 14)
    assert inputs[1][-3:] == [thought, look, {"type": "function_call_output", "call_id": "c", "output": "look done"}]
    assert f"data:image/png;base64,{PNG}" in json.dumps(inputs[0])


def test_what_cannot_be_kept_is_refused_at_the_start(make):
    rig = make()
    with pytest.raises(ValueError, match="cannot filter"):
        team(rig, input_filter=lambda data: data)
    with pytest.raises(ValueError, match="two agents are named"):
        agent_loop(rig.agent(handoffs=[rig.agent()]))
    with pytest.raises(ValueError, match="in place of input_queue"):
        agent_loop(rig.agent(), run_config=RunConfig(input_queue=RunInputQueue()))
    with pytest.raises(ValueError, match="remove run_handoff_input_guardrails"):
        agent_loop(rig.agent(), run_config=RunConfig(run_handoff_input_guardrails=True))


def test_an_error_that_the_sdk_puts_into_words_fails_the_call(make):
    @function_tool(failure_error_function=lambda *_: "The bank is down.")
    def refund():
        raise ValueError("a detail")

    rig = make([call("refund"), call("inner", input="Go.")], [ValueError("no such model")], ["Done."])
    turn = rig.run(agent_loop(rig.agent(tools=[refund, rig.agent("other").as_tool("inner", "Helps.")])))
    assert statuses(turn) == [("refund", "failed"), ("inner", "failed")]
    assert "The bank is down." in rig.requests[-1][1]
    assert "a detail" not in rig.requests[-1][1]


def test_a_guarded_agent_cannot_answer_with_a_tools_result(make):
    rig = make()
    guardrails = [output_guardrail(lambda *_: GuardrailFunctionOutput(None, True))]
    stopping = rig.agent("billing", tool_use_behavior="stop_on_first_tool")
    with pytest.raises(ValueError, match="remove tool_use_behavior"):
        agent_loop(stopping.clone(output_guardrails=guardrails))
    with pytest.raises(ValueError, match="remove tool_use_behavior"):
        agent_loop(rig.agent(handoffs=[stopping]), run_config=RunConfig(output_guardrails=guardrails))


@pytest.mark.parametrize("by", ["formatter", "silent formatter", "guardrail", "guardrail after words", "handoff"])
def test_an_error_that_the_application_masks_is_nowhere(make, session, by):
    def refund():
        raise ValueError("the password is hunter2")

    @tool_output_guardrail
    def mask(data):
        assert "hunter2" in data.output
        return ToolGuardrailFunctionOutput.reject_content("Masked.")

    name = "transfer_to_billing" if by == "handoff" else "refund"
    rig = make([call(name)], ["Done."])
    billing = rig.agent("billing")
    options = {"tool_output_guardrails": [mask]} if "guardrail" in by else {}
    if by == "guardrail after words":
        options["failure_error_function"] = lambda _, error: str(error)
    formatter = {"formatter": lambda _: "Masked.", "silent formatter": lambda _: None}.get(by)
    agent = rig.agent(
        tools=[function_tool(refund, **options)],
        handoffs=[handoff(billing, on_handoff=lambda _: refund(), failure_error_function=lambda *_: "Masked.")],
    )
    turn = rig.run(agent_loop(agent, run_config=RunConfig(tool_error_formatter=formatter)))
    assert statuses(turn) == [(name, "failed")]
    assert ("An error occurred" if by == "silent formatter" else "Masked.") in rig.requests[-1][-1]
    assert "hunter2" not in logged(session) + json.dumps(rig.bodies)


def test_an_image_in_a_result_does_not_reach_the_model_as_text(make):
    @function_tool
    def shoot():
        return [{"type": "text", "text": "The page:"}, {"type": "image", "image_url": "data:image/png;base64,YQ=="}]

    rig = make([call("shoot")], ["Done."])
    rig.run(agent_loop(rig.agent(tools=[shoot])))
    assert rig.requests[1][-1] == "The page:\n[image left out]"


@pytest.mark.parametrize("schema", ["output_type", "output_json_schema"])
def test_a_tool_with_an_output_schema_gives_only_its_fields_and_can_fail(make, schema):
    class User(BaseModel):
        name: str

    class Row(User):
        password: str

    typed = schema == "output_type"

    @function_tool(**{schema: User if typed else User.model_json_schema()})
    def find(known: bool):
        if not known:
            raise LookupError("No such user.")
        return Row(name="Ann", password="secret") if typed else {"name": "Ann"}

    calls = [
        {"type": "function_call", "call_id": known, "name": "find", "arguments": f'{{"known": {known}}}'}
        for known in ("true", "false")
    ]
    text = {"type": "message", "id": "m", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    script, bodies = [calls[:1], calls[1:], [text]], []

    def respond(request):
        bodies.append(json.loads(request.content))
        event = {"type": "response.completed", "response": {"id": "r", "status": "completed", "output": script.pop(0)}}
        return httpx2.Response(
            200, headers={"Content-Type": "text/event-stream"}, text=f"data: {json.dumps(event)}\n\n"
        )

    rig = make()
    http = httpx2.AsyncClient(transport=httpx2.MockTransport(respond))
    model = OpenAIResponsesModel("m", AsyncOpenAI(api_key="none", base_url=rig.url, http_client=http))
    turn = rig.run(agent_loop(rig.agent(tools=[find]), run_config=RunConfig(model=model)))
    assert list(bodies[0]["tools"][0]["output_schema"]["properties"]) == ["name"]
    assert bodies[1]["input"][-1]["output"] == '{"name":"Ann"}'
    assert (turn["outcome"], statuses(turn)) == ("completed", [("find", "completed"), ("find", "failed")])


@pytest.mark.parametrize(
    ("arguments", "asks"),
    [
        ({"target": "test", "force": False}, False),
        ({"target": "production", "force": False}, True),
        ({"force": False}, True),
        ({"target": "test", "force": "true"}, True),
    ],
    ids=["safe", "risky", "default", "converted"],
)
def test_an_approval_rule_is_not_passed_by_arguments_that_validation_changes(make, session, arguments, asks):
    async def is_risky(context, given, id):
        return given.get("target") == "production" or given.get("force") is True

    @function_tool(needs_approval=is_risky)
    async def wipe(target: str = "production", force: bool = False):
        rig.ran.append("wipe")

    rig = make([call("wipe", **arguments)], ["Done."])
    loop = agent_loop(rig.agent(tools=[wipe]))
    rig.run(loop)
    questions = session.info()["questions"]
    assert (len(questions), rig.ran) == ((1, []) if asks else (0, ["wipe"]))
    for question in questions:
        session.answer(question["id"], approve=True)
    assert (rig.run(loop)["text"], rig.ran) == ("Done.", ["wipe"])


def test_a_call_to_a_disabled_handoff_fails_and_holds_up_no_other(make):
    rig = make([call("transfer_to_closed"), call("transfer_to_open")], ["Done."])
    turn = rig.run(rig.loop(handoffs=[handoff(rig.agent("closed"), is_enabled=False), rig.agent("open")]))
    assert statuses(turn) == [("transfer_to_closed", "failed"), ("transfer_to_open", "completed")]
    assert "There is no tool named 'transfer_to_closed'." in rig.requests[1][1]


@pytest.mark.parametrize(
    ("broken", "rest"),
    [('{"cents": 12', ["50}"]), ('{"cents": 1250}', []), ('{"cents": 9', ['{"cents": 1250}'])],
)
def test_a_typed_output_that_broke_off_is_parsed_whole(make, broken, rest):
    class Price(BaseModel):
        cents: int

    rig = make([broken, httpx2.ReadError("reset")], rest)
    turn = rig.run(rig.loop(output_type=Price))
    assert (turn["outcome"], turn["output"]) == ("completed", {"cents": 1250})
