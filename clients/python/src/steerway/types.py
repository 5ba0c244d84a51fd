"""The JSON of the HTTP API. Values are plain dictionaries, and a later server may add keys."""

from typing import Any, Literal

from typing_extensions import NotRequired, TypedDict

Mode = Literal["followup", "steer", "inject", "interrupt"]
Effect = Literal["read", "write", "idempotent", "irreversible"]
Outcome = Literal["completed", "interrupted", "blocked", "failed", "max_tokens", "max_steps"]
Status = Literal["idle", "running", "waiting", "stopping", "paused"]
Scope = Literal["read", "inspect", "send", "control", "answer", "approve", "work"]
Author = Literal["runtime", "lead"]
"""Who wrote a message, if no person did: Steerway itself, or the model of a subagent's lead."""

Event = dict[str, Any]
"""`{seq, type, time, ...}`. A `delta` or a `call.delta` has no `seq`."""


class Part(TypedDict):
    """Text, or an image: `data` is base64, and receipts and events have `digest` in its place."""

    type: Literal["text", "image"]
    text: NotRequired[str]
    media_type: NotRequired[str]
    data: NotRequired[str]
    digest: NotRequired[str]


class MessageRef(TypedDict):
    """Names a message of some session."""

    session: str
    id: str


class Receipt(TypedDict):
    """Where a message is.

    `relayed_to` lists the subagents that have read a steer. A subagent's copy of that steer has `original`.
    """

    id: str
    session: str
    seq: int
    mode: Mode
    text: str
    state: Literal["pending", "delivered", "completed", "unanswered", "cancelled", "rejected"]
    held: bool
    parts: NotRequired[list[Part]]
    sender: NotRequired[str]
    queue: NotRequired[Literal["next_turn", "next_step"]]
    urgent: NotRequired[bool]
    waiting_on: NotRequired[str]
    turn: NotRequired[int]
    step: NotRequired[int]
    outcome: NotRequired[Outcome]
    redacted: NotRequired[bool]
    retracted: NotRequired[bool]
    reason: NotRequired[str]
    relayed_to: NotRequired[list[str]]
    original: NotRequired[MessageRef]
    author: NotRequired[Author]


class WaitingSteer(TypedDict):
    """An unread steer that stands against an approval.

    `seq` is the lowest `seen` that covers it. It is 0 if the steer was sent to a subagent: answer there to cover it.
    """

    session: str
    id: str
    text: str
    seq: int
    sender: NotRequired[str]
    author: NotRequired[Author]


class Approval(TypedDict):
    """A standing approval: it approves each call of `tool` with this `input` by `agent`, also in subagents."""

    id: str
    agent: str
    tool: str
    input: NotRequired[dict[str, Any]]
    workspace: NotRequired[str]
    reason: NotRequired[str]
    sender: NotRequired[str]


class Question(TypedDict):
    """An open request to a person. Show an approval's `text`, which says why it is needed, and its `steers`."""

    id: str
    kind: Literal["approval", "question", "form"]
    session: str
    call: str
    tool: str
    input: NotRequired[dict[str, Any]]
    text: NotRequired[str]
    schema: NotRequired[dict[str, Any]]
    steers: NotRequired[list[WaitingSteer]]
    offers_always: NotRequired[bool]


class Answer(TypedDict, total=False):
    """`text` answers a question, and `values` a form."""

    text: str
    values: dict[str, Any]
    sender: str


class Delegation(TypedDict):
    id: str
    session: str
    label: str
    status: str


class Overview(TypedDict):
    """A session's line in a list."""

    id: str
    agent: str
    status: Status
    turn: int
    seq: int
    updated: str
    title: NotRequired[str]
    model: NotRequired[str]
    """The model that last ran the session."""


class BackgroundCall(TypedDict):
    """A call whose work goes on after its result, across turns. `cancel_call(id)` or a stop ends it."""

    id: str
    tool: str
    started: str
    input: NotRequired[dict[str, Any]]
    stopping: NotRequired[bool]


class SessionInfo(Overview):
    inbox: list[Receipt]
    questions: list[Question]
    delegations: list[Delegation]
    metadata: NotRequired[dict[str, str]]
    instructions: NotRequired[str]
    workspace: NotRequired[str]
    parent: NotRequired[str]
    closed: NotRequired[bool]
    compacting: NotRequired[bool]
    approvals: NotRequired[list[Approval]]
    background: NotRequired[list[BackgroundCall]]


class SessionPage(TypedDict):
    sessions: list[Overview]
    next: str


class CallReport(TypedDict):
    """`check` marks a call that began and did not run to its end: a person should look."""

    id: str
    tool: str
    status: str
    check: bool
    session: NotRequired[str]
    calls: NotRequired[list["CallReport"]]
    cancelled: NotRequired[list[str]]
    background: NotRequired[bool]
    """Marks a line about the call's background work, and not the call itself."""
    survivors: NotRequired[list[str]]
    """The processes that the call started and could not end."""


class Usage(TypedDict):
    """Tokens. `input` includes `cached`."""

    input: int
    output: int
    cached: int


class TurnInfo(TypedDict):
    """`outcome` is None while the turn is open.

    `text` is every whole reply that asked for no call, with a blank line between them, and `last` is the last alone.
    """

    turn: int
    outcome: Outcome | None
    text: str
    last: str
    calls: list[CallReport]
    usage: Usage
    reason: NotRequired[str]


class Report(TypedDict):
    """What a stop found. `turn` and `outcome` are None if no turn was open."""

    turn: int | None
    outcome: Outcome | None
    held: list[str]
    cancelled: list[str]
    calls: list[CallReport]
    message: NotRequired[Receipt]


class ToolCall(TypedDict):
    """A model's request to run a tool. `effect` is `irreversible` unless given."""

    id: str
    tool: str
    input: Any
    """An object. Anything else is logged as `malformed`, and the call fails without running."""
    effect: NotRequired[Effect]
    approval: NotRequired[bool]
    offers_always: NotRequired[bool]
    """Lets the person who approves it also approve later calls with the same input."""
    approval_text: NotRequired[str]
    """Tells that person why the call needs approval."""
    shows_answers: NotRequired[bool]
    """Tells the model the answers to the call's questions, if the call is stopped. Not for secrets."""
    malformed: NotRequired[str]


class Reply(TypedDict, total=False):
    """A model's answer. `raw` is any JSON, which comes back in history: use it for signed reasoning."""

    text: str
    reasoning: str
    calls: list[ToolCall]
    usage: Usage
    raw: Any
    cut: Literal["stop", "urgent", "steer", "max_tokens"]
    begun: list[str]
    """The tools of the calls that a steer cut off."""


class FileChange(TypedDict):
    """What a call did to one file. `diff` is in the unified format; a long one is cut, and says so."""

    path: str
    change: Literal["created", "modified"]
    diff: NotRequired[str]


class Remark(TypedDict):
    """Something that a person said to a subagent, as its lead is told."""

    session: str
    text: str
    message: NotRequired[str]
    tool: NotRequired[str]
    approve: NotRequired[bool]
    question: NotRequired[str]
    sender: NotRequired[str]


class Entry(TypedDict):
    """One item of a conversation. Give a model a `notice` as a user message of its own."""

    id: str
    seq: int
    role: Literal["user", "assistant", "tool", "notice"]
    turn: int
    text: str
    step: NotRequired[int]
    parts: NotRequired[list[Part]]
    message: NotRequired[str]
    mode: NotRequired[Mode]
    sender: NotRequired[str]
    original: NotRequired[MessageRef]
    author: NotRequired[Author]
    reasoning: NotRequired[str]
    calls: NotRequired[list[ToolCall]]
    raw: NotRequired[Any]
    cut: NotRequired[str]
    call: NotRequired[str]
    tool: NotRequired[str]
    status: NotRequired[str]
    files: NotRequired[list[FileChange]]
    remarks: NotRequired[list[Remark]]
    outcome: NotRequired[Outcome]


class Transcript(TypedDict):
    """One page, oldest entry first. `next` leads to earlier entries, and is 0 if there are none."""

    entries: list[Entry]
    next: int
    seq: int


class Token(TypedDict):
    token: str
    expires: str


class Grant(TypedDict):
    name: str
    prefix: str
    scopes: list[Scope]
    expires: NotRequired[str]
