"""The recipe for a hand-written graph, as examples/langgraph_graph.py has it."""

import runpy
from pathlib import Path

import httpx
import pytest
from adapters import POLICIES, LangGraph, call
from langchain_core.messages import AIMessageChunk
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import RetryPolicy, interrupt
from support import PATIENCE, Hold, dying_after, statuses

from steerway.langchain import Policy, graph_loop

build = runpy.run_path(str(Path(__file__).parents[1] / "examples/langgraph_graph.py"))["build"]


@pytest.fixture
def make(server, session):
    def make(*replies):
        rig = LangGraph(server.url, session.id, *replies)
        rig.loop = lambda: graph_loop(build(rig.model(), [tool(function) for function in rig.tools]), POLICIES)
        return rig

    session.send("Go.")
    return make


def answer(session, approve=True):
    session.answer(session.info()["questions"][0]["id"], approve=approve)


def test_the_first_node_runs_once_across_approvals(make, session, capsys):
    rig = make([call("pay")], ["Paid."])
    rig.run()
    answer(session)
    rig.run()
    assert capsys.readouterr().out == "Opening a ticket\n"
    answer(session)
    turn = rig.run()
    assert capsys.readouterr().out == "Mailing {'text': 'Paid.'}\n"
    assert (turn["text"], turn["output"], rig.ran) == ("Paid.", {"ticket": "T-1", "mail": "completed"}, ["pay"])
    assert rig.requests == [["The ticket is T-1.", "Go."], ["The ticket is T-1.", "Go.", "pay done"]]


def test_the_last_nodes_mail_waits_until_the_model_has_read_a_steer(make, session, capsys):
    rig = make(["No refund.", answering := Hold()], ["Sorry, no refund."])
    run = rig.start()
    answering.reached()
    session.steer("Be kind.")
    answering.release()
    run.result(PATIENCE)
    answer(session)
    calls = statuses(rig.run())
    assert calls == [("open_ticket", "completed"), ("send_mail", "skipped"), ("send_mail", "completed")]
    assert capsys.readouterr().out == "Opening a ticket\nMailing {'text': 'Sorry, no refund.'}\n"


def test_the_graph_hears_of_a_denial_without_another_request(make, session, capsys):
    rig = make(["No refund."])
    rig.run()
    answer(session, approve=False)
    turn = rig.run()
    assert (turn["text"], turn["output"]) == ("No refund.", {"ticket": "T-1", "mail": "denied"})
    assert "Mailing" not in capsys.readouterr().out


def test_a_detachable_tool_is_refused(make):
    with pytest.raises(ValueError, match="remove detachable"):
        graph_loop(build(make().model(), []), {"deploy": Policy(detachable=True)})


def test_the_later_nodes_run_after_a_crash_right_behind_the_answer(make, session, capsys, monkeypatch):
    rig = make(["No refund."])
    with dying_after("/reply", monkeypatch):
        rig.run()
    answer(session)
    assert rig.run()["output"] == {"ticket": "T-1", "mail": "completed"}
    assert capsys.readouterr().out == "Opening a ticket\nMailing {'text': 'No refund.'}\n"


def test_a_rewound_turns_effects_stand_and_the_next_turn_has_its_own(make, session, capsys):
    rig = make(["No refund."], ["Refunded."])
    rig.run()
    report = session.rewind(session.transcript()["entries"][0]["message"], message="Please.")
    assert statuses({"calls": report["stands"]}) == [("open_ticket", "completed")]
    rig.run()
    answer(session)
    rig.run()
    assert capsys.readouterr().out == "Opening a ticket\nOpening a ticket\nMailing {'text': 'Refunded.'}\n"


def end(reason):
    return AIMessageChunk("", response_metadata={"finish_reason": reason})


def test_a_call_whose_stream_broke_off_does_not_run(make):
    rig = make([{"name": "deploy", "id": "c", "args": '{"times": 12'}], ["Done.", end("stop"), end("stop")])
    assert (rig.run()["outcome"], rig.ran, len(rig.requests)) == (None, [], 2)


@pytest.mark.parametrize(
    "rest",
    [
        "ice.",
        AIMessageChunk([{"type": "text", "text": "ice."}]),
        "Do not pay the invoice.",
        "Olá. Do not pay the invoice.",
    ],
)
def test_an_answer_that_goes_on_from_a_broken_stream_is_mailed_whole(make, session, capsys, rest):
    rig = make(["Olá. Do not pay the invo", httpx.ReadError("reset")], [rest])
    rig.run()
    answer(session)
    assert rig.run()["text"] == "Olá. Do not pay the invoice."
    assert capsys.readouterr().out == "Opening a ticket\nMailing {'text': 'Olá. Do not pay the invoice.'}\n"


def test_an_answer_that_an_urgent_steer_cut_is_not_mailed(make, session, capsys):
    rig = make(["No refund", answering := Hold()], ["Refunded."])
    run = rig.start()
    answering.reached()
    session.send("Refund it.", urgent=True)
    run.result(PATIENCE)
    answer(session)
    assert rig.run()["text"] == "Refunded."
    assert capsys.readouterr().out == "Opening a ticket\nMailing {'text': 'Refunded.'}\n"


def test_an_answer_at_the_token_limit_is_not_mailed(make):
    turn = make(["It ships", end("length")]).run()
    assert (turn["outcome"], statuses(turn)) == ("max_tokens", [("open_ticket", "completed")])


def test_the_whole_read_of_a_reply_that_a_steer_cuts_runs(make, session):
    rig = make([call("look"), call("deploy"), writing := Hold()], ["I held off."])
    run = rig.start()
    writing.reached()
    session.steer("Do not deploy.")
    run.result(PATIENCE)
    assert (rig.ran, rig.requests[1][2]) == (["look"], "look done")


def chain(*nodes, **options):
    graph = StateGraph(MessagesState).add_sequence([(f"n{i}", node) for i, node in enumerate(nodes)])
    return graph_loop(graph.add_edge(START, "n0").compile(**options))


def test_a_read_of_the_answer_runs_again_for_a_corrected_one(make, session):
    rig, mailed = make(["No refund.", answering := Hold()], ["Sorry, no refund."]), []

    async def reply(state, runtime):
        text = (await runtime.context.ask(rig.model())).text
        loud = await runtime.context.effect("shout", {"text": text}, lambda c: c.input["text"].upper(), Policy("read"))
        await runtime.context.effect("mail", {"text": loud.output}, lambda c: mailed.append(c.input), POLICIES["pay"])

    run = rig.start(chain(reply))
    answering.reached()
    session.steer("Be kind.")
    answering.release()
    run.result(PATIENCE)
    answer(session)
    assert [tool for tool, _ in statuses(rig.run(chain(reply)))] == ["shout", "mail", "shout", "mail"]
    assert mailed == [{"text": "SORRY, NO REFUND."}]


@pytest.mark.parametrize("failures", [1, 2])
def test_a_broken_reply_is_no_answer_when_its_node_is_retried(make, failures):
    broken = [["Refund 12", httpx.ReadError("reset")], [httpx.ReadError("reset")]]
    rig, mailed = make(*broken[:failures], ["Refund 1250."]), []

    async def reply(state, runtime):
        text = (await runtime.context.ask(rig.model())).text
        await runtime.context.effect("mail", {"text": text}, lambda call: mailed.append(call.input["text"]))

    retry = RetryPolicy(max_attempts=2, initial_interval=0, jitter=False)
    graph = StateGraph(MessagesState).add_node(reply, retry_policy=retry).add_edge(START, "reply")
    assert (rig.run(graph_loop(graph.compile()))["text"], mailed) == ("Refund 1250.", ["Refund 1250."])


def test_a_second_effect_under_one_name_does_not_pass_for_done(make):
    async def mail(state, runtime):
        for to in ["ana", "ana", "bo"]:
            await runtime.context.effect("mail", {"to": to}, lambda call: mailed.append(call.input["to"]))

    mailed = []
    with pytest.raises(ValueError, match="'mail' has already been given another input"):
        make().run(chain(mail))
    assert mailed == ["ana"]


def test_a_graph_that_goes_another_way_after_an_approval_fails(make, session):
    names = ["mail", "text"]

    async def tell(state, runtime):
        await runtime.context.effect(names.pop(0), {}, print, Policy(approval=True))

    make().run(chain(tell))
    answer(session)
    with pytest.raises(RuntimeError, match="did not come back to the effect 'mail'"):
        make().run(chain(tell))


def test_what_would_get_round_the_log_is_refused(make, session):
    tools = ToolNode([tool(function) for function in make().tools])
    inner = StateGraph(MessagesState).add_node(tools).add_edge(START, "tools").compile()
    for node in (tools, inner):
        with pytest.raises(ValueError, match="ToolNode"):
            chain(node)
    with pytest.raises(ValueError, match="checkpointer"):
        chain(lambda state: None, checkpointer=InMemorySaver())
    with pytest.raises(RuntimeError, match=r"interrupt\(\)"):
        make().run(chain(lambda state: interrupt("Sure?")))
    assert session.turn(1)["outcome"] == "failed"
