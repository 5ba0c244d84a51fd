"""Steering for LangChain's `create_agent`. It needs the extra `langchain`."""

from ._middleware import SteerwayMiddleware
from ._policy import Policy
from ._state import Invocation

__all__ = ["Invocation", "Policy", "SteerwayMiddleware"]
