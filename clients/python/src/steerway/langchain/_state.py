"""What the middleware adds to an agent's state."""

from typing import Annotated, Any

from langchain.agents.middleware import AgentState
from langchain.agents.middleware.types import OmitFromInput, PrivateStateAttr
from typing_extensions import NotRequired, TypedDict

from ..types import Question, Receipt, TurnInfo


class Invocation(TypedDict):
    """How an invocation ended: `result["steerway"]`."""

    session: str
    turn: TurnInfo | None
    """Its `outcome` is None while it waits on a person. None if there is no turn, as when the message is held."""
    questions: list[Question]
    message: Receipt | None
    """The receipt of the invocation's input."""


class State(AgentState[Any]):
    steerway: NotRequired[Annotated[Invocation | None, OmitFromInput]]
    steerway_run: NotRequired[Annotated[str | None, PrivateStateAttr]]
    """"SESSION/RANDOM" while an invocation is under way."""
