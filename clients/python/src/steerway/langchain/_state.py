"""What the middleware adds to an agent's state."""

from typing import Annotated, Any

from langchain.agents.middleware import AgentState
from langchain.agents.middleware.types import OmitFromInput, PrivateStateAttr
from langchain_core.messages import AnyMessage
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


class Parked(TypedDict):
    """A step whose calls have passed all other middleware, and have yet to finish."""

    calls: list[str]
    """Their ids, which no other step of the session has."""
    messages: list[AnyMessage]
    """As its tools were given them, with other middleware's edits and refusals."""


class State(AgentState[Any]):
    steerway: NotRequired[Annotated[Invocation | None, OmitFromInput]]
    steerway_run: NotRequired[Annotated[str | None, PrivateStateAttr]]
    """"SESSION/RANDOM" while an invocation is under way."""
    steerway_parked: NotRequired[Annotated[Parked | None, PrivateStateAttr]]
    """Lasts exactly as long as other middleware's own state, such as its count of those calls."""
