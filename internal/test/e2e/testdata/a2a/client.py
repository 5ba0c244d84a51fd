"""Usage: python client.py VERSION URL before|after, with STEERWAY_TOKEN set.

a2a_test.go plays the model, and restarts the server between the two parts.
"""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import httpx
from a2a.client import A2ACardResolver, AuthInterceptor, Client, CredentialService, create_client
from a2a.types import CancelTaskRequest, GetTaskRequest, SendMessageRequest, SubscribeToTaskRequest, TaskState
from a2a.utils.errors import TaskNotFoundError
from google.protobuf.json_format import MessageToDict, ParseDict

VERSION, URL, PART = sys.argv[1:]


class Token(CredentialService):
    """Gives the token, which the client sends only if it finds the card's scheme."""

    async def get_credentials(self, security_scheme_name: str, context: Any) -> str:
        return os.environ["STEERWAY_TOKEN"]


def message(message_id: str, part: dict[str, Any], task: str = "") -> SendMessageRequest:
    fields = {"messageId": message_id, "contextId": "work", "taskId": task, "role": "ROLE_USER", "parts": [part]}
    return ParseDict({"message": fields}, SendMessageRequest())


def state_of(holder: Any) -> str:
    return TaskState.Name(holder.status.state).removeprefix("TASK_STATE_")


async def first(stream: AsyncIterator[Any]) -> Any:
    """Returns the task with which a stream begins, and leaves the stream."""
    task = (await anext(stream)).task
    await stream.aclose()
    return task


async def follow(stream: AsyncIterator[Any], act: Callable[[], Awaitable[None]] | None = None) -> tuple[str, str]:
    """Rebuilds the reply from a stream, and calls act at its first words."""
    state = reply = ""
    async for event in stream:
        if event.HasField("artifact_update"):
            if act and not reply:
                await act()
            update = event.artifact_update
            reply = (reply if update.append else "") + update.artifact.parts[0].text
        elif event.HasField("task"):
            state, reply = state_of(event.task), "".join(a.parts[0].text for a in event.task.artifacts)
        else:
            state = state_of(event.status_update)
    return state, reply


async def before(client: Client) -> None:
    async def steer() -> None:
        task = await first(client.send_message(message("left", {"text": "Only the tests."}, "work/steer")))
        assert state_of(task) == "WORKING"
        print("steered", flush=True)

    async def cancel() -> None:
        assert state_of(await client.cancel_task(CancelTaskRequest(id="work/cancel"))) == "CANCELED"

    steered = await follow(client.send_message(message("steer", {"text": "Review it."})), steer)
    assert steered == ("COMPLETED", "Reading.\n\nThe tests pass."), steered

    await first(client.send_message(message("cancel", {"text": "Write a novel."})))
    cancelled = await follow(client.subscribe(SubscribeToTaskRequest(id="work/cancel")), cancel)
    assert cancelled == ("CANCELED", "Chapter one"), cancelled

    assert await follow(client.send_message(message("approve", {"text": "Ship it."}))) == ("INPUT_REQUIRED", "")
    asking = await first(client.send_message(message("chat", {"text": "Sure, why not?"}, "work/approve")))
    assert MessageToDict(asking.status.message.parts[1].data)["input"] == {"command": "echo shipped"}


async def after(client: Client) -> None:
    steered = await client.get_task(GetTaskRequest(id="work/steer"))
    texts = [m.parts[0].text for m in steered.history]
    assert texts == ["Review it.", "Reading.", "Only the tests.", "The tests pass."], texts
    try:
        await client.get_task(GetTaskRequest(id="work/absent"))
    except TaskNotFoundError:
        pass
    else:
        raise AssertionError("an absent task was found")
    done = await follow(client.send_message(message("yes", {"data": {"approve": True}}, "work/approve")))
    assert done == ("COMPLETED", "Shipped."), done


async def main() -> None:
    async with httpx.AsyncClient(timeout=60) as http:
        card = await A2ACardResolver(http, URL).get_agent_card()
    (interface,) = (i for i in card.supported_interfaces if i.protocol_version == VERSION)
    del card.supported_interfaces[:]
    card.supported_interfaces.append(interface)
    async with await create_client(card, interceptors=[AuthInterceptor(Token())]) as client:
        await {"before": before, "after": after}[PART](client)


asyncio.run(main())
