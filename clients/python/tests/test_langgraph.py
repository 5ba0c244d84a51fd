"""The recipe for a hand-written graph, as examples/langgraph_graph.py has it."""

import runpy
from pathlib import Path

import pytest
from adapters import POLICIES, LangGraph, call
from langchain_core.tools import tool
from support import PATIENCE, Hold, statuses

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
