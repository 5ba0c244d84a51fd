"""Steering for the OpenAI Agents SDK. It needs the extra `openai-agents`."""

from ._loop import agent_loop

__all__ = ["agent_loop"]
