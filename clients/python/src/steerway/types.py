"""The JSON of the HTTP API, generated from its OpenAPI document.

Values are plain dictionaries, and a later server may add keys.
"""

from typing import Literal, final

from typing_extensions import TypedDict

from ._openapi import (
    AgentInfo,
    Answer,
    Approval,
    AsideView,
    BackgroundCall,
    CallReport,
    CallView,
    DeferredCall,
    Delegation,
    DraftView,
    Entry,
    EntryInput,
    Event,
    FileChange,
    FleetChange,
    Frame,
    Grant,
    MessageRef,
    MessageView,
    NoteView,
    Overview,
    Part,
    Question,
    QuestionPage,
    QuestionView,
    Receipt,
    Remark,
    Reply,
    ReplyView,
    Report,
    RewindReport,
    RewindView,
    SessionPage,
    StopView,
    TextView,
    Token,
    Transcript,
    TurnChanges,
    TurnView,
    Update,
    Usage,
    WaitingSteer,
)
from ._openapi import Call as ToolCall
from ._openapi import Session as SessionInfo
from ._openapi import Turn as TurnInfo

__all__ = [
    "AgentInfo",
    "Answer",
    "Approval",
    "AsideView",
    "Author",
    "BackgroundCall",
    "CallReport",
    "CallView",
    "Change",
    "ChangeType",
    "Checkpoint",
    "DeferredCall",
    "Delegation",
    "DraftView",
    "Effect",
    "Entry",
    "EntryInput",
    "Event",
    "FileChange",
    "FleetChange",
    "Frame",
    "Grant",
    "MessageRef",
    "MessageView",
    "Mode",
    "NoteView",
    "Outcome",
    "Overview",
    "Part",
    "Question",
    "QuestionKind",
    "QuestionPage",
    "QuestionView",
    "Receipt",
    "Remark",
    "Reply",
    "ReplyView",
    "Report",
    "RewindReport",
    "RewindView",
    "Scope",
    "SessionInfo",
    "SessionPage",
    "Status",
    "StopView",
    "TextView",
    "Token",
    "ToolCall",
    "Transcript",
    "TurnChanges",
    "TurnInfo",
    "TurnView",
    "Update",
    "Usage",
    "WaitingSteer",
]

# The document gives these sets of values no names.
Mode = Literal["followup", "steer", "inject", "interrupt", "notify", "aside"]
Effect = Literal["read", "write", "idempotent", "irreversible"]
Outcome = Literal["completed", "interrupted", "blocked", "failed", "max_tokens", "max_steps"]
Status = Literal["idle", "running", "waiting", "stopping", "paused"]
Scope = Literal["read", "inspect", "send", "control", "stop", "answer", "approve", "notify", "work"]
QuestionKind = Literal["approval", "question", "form"]
ChangeType = Literal[
    "session.created",
    "session.deleted",
    "turn.started",
    "turn.ended",
    "question.opened",
    "question.closed",
    "call.deferred",
]
Author = Literal["runtime", "lead"]
"""Who wrote a message, if no person did: Steerway itself, or the model of a subagent's lead."""


class Change(FleetChange):
    """A change in the stream of all sessions, with the cursor that resumes just after it."""

    cursor: str


@final  # so that `"session" in item` tells a type checker which of the two it has
class Checkpoint(TypedDict):
    """A place in the stream of all sessions at which there is no change to report."""

    type: Literal["checkpoint"]
    cursor: str
