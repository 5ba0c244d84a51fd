"""What the user declares about a tool."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, get_args

from ._lease import log
from ._time import YEAR, Duration, seconds
from .types import Effect, ToolCall


@dataclass(frozen=True)
class Policy:
    """How Steerway treats the calls of one tool."""

    effect: Effect = "irreversible"
    """By default only a `read` starts over an unread steer. After a crash, `read` and `idempotent` calls run again."""
    approval: bool | Callable[[dict[str, Any]], bool] = False
    """Whether a person must approve a call, or a quick function that decides from its arguments."""
    detachable: bool = False
    """Whether the turn may go on beside a running call after an urgent steer."""
    offers_always: bool = False
    """Whether an approval may cover later calls with the same arguments. Set it only if the risk is the same."""
    approval_text: str = ""
    """Tells the person who is asked why the call needs their approval."""
    shows_answers: bool = False
    """Whether the model is told the answers to the tool's questions if the call is stopped. Not for secrets."""
    question_timeout: Duration | None = None
    """How long the tool's approvals and questions stay open, in place of the agent's `question_timeout`."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "effect", self.effect.strip().lower())
        if self.effect not in get_args(Effect):
            raise ValueError(f"{self.effect!r} is not an effect: use read, write, idempotent or irreversible")
        if not 0 <= (seconds(self.question_timeout) or 0) <= YEAR:
            raise ValueError(f"question_timeout is {self.question_timeout}, which is negative or more than a year")


def checked(policies: Mapping[str, Policy] | None) -> dict[str, Policy]:
    """Returns a copy of the policies that a user gave, and raises if they are not policies by name."""
    for name, policy in (policies or {}).items():
        if not isinstance(name, str) or not isinstance(policy, Policy):
            raise TypeError(f'tools maps names to policies, as in {{"search": Policy("read")}}; check {name!r}')
    return dict(policies or {})


def check_names(policies: Collection[str], tools: Collection[str]) -> None:
    """Raises on a name that looks misspelt, which would let a tool run without the approval that was meant for it."""
    unknown, undeclared = set(policies) - set(tools), set(tools) - set(policies)
    if unknown and undeclared:
        raise ValueError(
            f"there are policies for {sorted(unknown)}, which the agent does not have, and none for"
            f" {sorted(undeclared)}: correct the names, or give every tool a policy"
        )


def declare(policy: Policy, id: str | None, tool: str, arguments: dict[str, Any]) -> ToolCall:
    """Returns a call as the log must have it."""
    return ToolCall(
        id=id or "",
        tool=tool,
        input=arguments,
        effect=policy.effect,
        approval=_needs_approval(policy, arguments),
        offers_always=policy.offers_always,
        approval_text=policy.approval_text,
        shows_answers=policy.shows_answers,
        question_timeout=seconds(policy.question_timeout) or 0,
    )


def _needs_approval(policy: Policy, arguments: dict[str, Any]) -> bool:
    try:
        return bool(policy.approval(arguments) if callable(policy.approval) else policy.approval)
    except Exception:  # the model's arguments have not been validated yet
        log.warning("an approval function failed, so a person is asked", exc_info=True)
        return True
