"""Which turns an invocation runs, and how it ends."""

import asyncio
import uuid

import pytest
from langchain.agents import create_agent
from langchain_core.exceptions import ModelRateLimitError
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from rig import Rig
from scripted import Scripted, call, lines
from support import PATIENCE, TOKEN, Hold, Server, await_event, in_thread

import steerway
from steerway.langchain import Policy, SteerwayMiddleware


def test_serve_runs_follow_ups_and_answers(own_client, rig):
    session = own_client.session("s")
    session.configure(agent="external", instructions="In euros.")
    rig = Rig(own_client, session, rig.is_async, rig.checkpointer)
    replies = [call("deploy")], ["Shipped."], [ValueError("bad key")], ["Mine."]
    rig.build(*replies, deploy=Policy(approval=True), system_prompt="Be exact.")
    steering, agent = rig.steering, rig.agent
    serving = in_thread(asyncio.run, steering.aserve(agent)) if rig.is_async else in_thread(steering.serve, agent)

    session.wait(session.send("Deploy.", id="m")["id"])
    session.answer(session.info()["questions"][0]["id"], approve=True)
    assert session.wait("m")["state"] == "completed"
    assert lines(rig.model.requests[1])[:2] == ["system: Be exact.\n\nIn euros.", "human: Deploy."]
    assert session.wait(session.send("Break.")["id"])["outcome"] == "failed"
    assert [message.text for message, _ in rig.stream("And mine?", "messages") if message.text] == ["Mine."]

    own_client.close()
    assert serving.result(PATIENCE) is None


def test_invoke_returns_what_another_worker_answered(plain):
    hold = Hold()

    def other(turn):
        for step in turn:
            step.request(lambda step: hold() or {"text": f"Theirs {step.number}."})

    plain.build()
    plain.session.send("First.")
    working = in_thread(plain.session.run, other)
    hold.reached()
    running = plain.start({"role": "user", "content": "Second.", "id": "mine"})
    await_event(plain.session, "inbox.accepted", id="mine")
    plain.session.edit("mine", mode="steer")
    hold.release()
    assert working.result(PATIENCE)["outcome"] == "completed"
    expected = ["human: First.", "ai: Theirs 1.", "human: Second.", "ai: Theirs 2."]
    assert lines(running.result(PATIENCE)["messages"]) == expected


def test_invoke_first_runs_the_turns_ahead_of_its_own(plain):
    plain.build(["One."], ["Two."])
    plain.session.send("First.")
    result = plain.invoke("Second.")
    assert lines(result["messages"]) == ["human: First.", "ai: One.", "human: Second.", "ai: Two."]
    assert result["steerway"]["turn"]["turn"] == 2


def test_a_message_to_a_paused_session_waits(plain):
    plain.build()
    plain.session.pause()
    report = plain.invoke("Later.")["steerway"]
    assert (report["turn"], report["message"]["waiting_on"]) == (None, "resume")


def test_model_errors_are_retried_or_raised(plain):
    plain.build([ModelRateLimitError("slow down")], ["At last."], [ValueError("bad key")])
    assert lines(plain.invoke("Go.")["messages"]) == ["human: Go.", "ai: At last."]
    with pytest.raises(ValueError, match="bad key"):
        plain.invoke("Again.")
    assert plain.session.turn(2)["reason"] == "ValueError: bad key"


def test_a_replayed_checkpoint_runs_nothing_twice(client, session):
    rig = Rig(client, session, checkpointer=InMemorySaver())
    rig.build([call("deploy")], ["Shipped."])
    expected = lines(rig.invoke("Deploy.")["messages"])
    for before in list(rig.agent.get_state_history(rig.config)):
        if before.next in [("tools",), ("model",)]:
            assert lines(rig.agent.invoke(None, before.config)["messages"]) == expected
    assert rig.ran == ["deploy"]


def test_the_next_invocation_goes_on_after_the_recursion_limit(plain):
    plain.build([call("deploy")], ["Shipped."])
    with pytest.raises(GraphRecursionError):
        plain.invoke("Deploy.", recursion_limit=4)
    assert plain.invoke()["steerway"]["turn"]["text"] == "Shipped."
    assert plain.ran == ["deploy"]


def test_cancelling_ainvoke_gives_the_turn_back(client, session):
    rig, hold = Rig(client, session), Hold()
    rig.build([hold], ["Second try."])

    async def main():
        task = asyncio.create_task(rig.agent.ainvoke({"messages": ["Go."]}, rig.config))
        await asyncio.to_thread(hold.reached)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(main())
    assert await_event(session, "lease.ended")["reason"] == "released"
    assert lines(rig.invoke()["messages"]) == ["human: Go.", "ai: Second try."]


def test_a_scoped_token_with_a_configured_agent(binary, tmp_path):
    config = tmp_path / "steerway.yaml"
    config.write_text("agents:\n  billing:\n    loop: external\n")
    with Server(binary, tmp_path, "--config", config) as server, steerway.Client(server.url, TOKEN) as owner:
        token = owner.create_token("worker", ["work", "inspect", "send"])["token"]
        with steerway.Client(server.url, token) as client:
            steering = SteerwayMiddleware(agent="billing", client=client)
            agent = create_agent(Scripted(["Invoked."], ["Again."], ["Served."]), middleware=[steering])
            config = {"configurable": {"thread_id": "s"}}
            agent.invoke({"messages": ["Order 7.", ("ai", "Yes?"), "Hi."]}, config)
            said = [message.text for message in agent.invoke({"messages": ["More."]}, config)["messages"]]
            assert said == ["Order 7.", "Yes?", "Hi.", "Invoked.", "More.", "Again."]
            serving = in_thread(steering.serve, agent)
            new = owner.session("new")
            assert new.turn(new.wait(new.send("Hi.")["id"])["turn"])["text"] == "Served."
        serving.result(PATIENCE)


def test_mistakes_in_setting_up_are_named(client):
    def invoke(policies, thread):
        def deploy() -> None:
            """Deploys."""

        agent = create_agent(Scripted(["Hi."]), [deploy], middleware=[SteerwayMiddleware(policies, client=client)])
        return agent.invoke({"messages": ["Go."]}, {"configurable": {"thread_id": thread}})

    with pytest.raises(ValueError, match="deplyo"):
        invoke({"deplyo": Policy(approval=True)}, uuid.uuid4())
    with pytest.raises(ValueError, match="not an effect"):
        Policy("harmless")
    built_in = client.session(uuid.uuid4().hex)
    built_in.configure()
    with pytest.raises(ValueError, match="belongs to the agent 'default'"):
        invoke({}, built_in.id)
    assert built_in.info()["turn"] == 0
    assert client.session(invoke({}, None)["steerway"]["session"]).turn(1)["text"] == "Hi."
