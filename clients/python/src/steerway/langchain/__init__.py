"""Steering for LangChain's `create_agent` and for LangGraph's `StateGraph`. It needs the extra `langchain`."""

from .._policy import Policy
from ._graph import GraphTurn, graph_loop
from ._middleware import SteerwayMiddleware
from ._state import Invocation

__all__ = ["GraphTurn", "Invocation", "Policy", "SteerwayMiddleware", "graph_loop"]
