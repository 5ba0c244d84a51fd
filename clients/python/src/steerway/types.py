"""The JSON of the HTTP API, generated from its OpenAPI document.

Values are plain dictionaries, and a later server may add keys.
"""

from typing import Literal

from ._openapi import (
    Answer,
    Approval,
    BackgroundCall,
    CallReport,
    CallView,
    Delegation,
    DraftView,
    Entry,
    Event,
    FileChange,
    Frame,
    Grant,
    MessageRef,
    MessageView,
    NoteView,
    Overview,
    Part,
    Question,
    QuestionView,
    Receipt,
    Remark,
    Reply,
    ReplyView,
    Report,
    SessionPage,
    StopView,
    TextView,
    Token,
    Transcript,
    TurnView,
    Update,
    Usage,
    WaitingSteer,
)
from ._openapi import Call as ToolCall
from ._openapi import Session as SessionInfo
from ._openapi import Turn as TurnInfo

__all__ = [
    "Answer",
    "Approval",
    "Author",
    "BackgroundCall",
    "CallReport",
    "CallView",
    "Delegation",
    "DraftView",
    "Effect",
    "Entry",
    "Event",
    "FileChange",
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
    "QuestionView",
    "Receipt",
    "Remark",
    "Reply",
    "ReplyView",
    "Report",
    "Scope",
    "SessionInfo",
    "SessionPage",
    "Status",
    "StopView",
    "TextView",
    "Token",
    "ToolCall",
    "Transcript",
    "TurnInfo",
    "TurnView",
    "Update",
    "Usage",
    "WaitingSteer",
]

# The document gives these sets of values no names.
Mode = Literal["followup", "steer", "inject", "interrupt"]
Effect = Literal["read", "write", "idempotent", "irreversible"]
Outcome = Literal["completed", "interrupted", "blocked", "failed", "max_tokens", "max_steps"]
Status = Literal["idle", "running", "waiting", "stopping", "paused"]
Scope = Literal["read", "inspect", "send", "control", "stop", "answer", "approve", "work"]
Author = Literal["runtime", "lead"]
"""Who wrote a message, if no person did: Steerway itself, or the model of a subagent's lead."""
