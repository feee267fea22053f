"""toolproxy for the OpenAI Agents SDK."""

from __future__ import annotations

import asyncio
import copy
import uuid
import weakref
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypedDict

from agents import FunctionTool, FunctionToolResult, RunContextWrapper, Tool, ToolsToFinalOutputFunction, ToolsToFinalOutputResult
from agents.items import ToolApprovalItem
from agents.tool_context import ToolContext

from ._threads import in_thread
from .client import ToolDefinition, Toolproxy
from .run import Run

# How the SDK words an exception in a tool that has no failure_error_function of its own.
_CAUGHT_ERRORS = ("An error occurred while running the tool.", "An error occurred while parsing tool arguments.")


_RunOf = Callable[[RunContextWrapper[Any]], Awaitable[Run]]


class Settings(TypedDict):
    tools: list[Tool]
    tool_use_behavior: ToolsToFinalOutputFunction[Any]


class _Marks:
    """Gives each step a random mark, which is saved with a paused run.

    An approved call may be resumed twice from a saved state. Its id cannot tell that from another call, since some providers
    use call_0 in every reply. The SDK saves nothing of ours but approvals, so a mark is an approval of a tool that cannot exist.
    """

    _TOOL = "toolproxy step"

    def __init__(self) -> None:
        self._spent: weakref.WeakValueDictionary[int, object] = weakref.WeakValueDictionary()

    def of(self, context: RunContextWrapper[Any]) -> list[str]:
        # The SDK has no public way to list approvals. If a release renames this, calls go without a key, as they would unproxied.
        approved = [record.approved for record in getattr(context, "_approvals", {}).values()]
        return sorted({mark for ids in approved if isinstance(ids, list) for mark in ids if mark.startswith(self._TOOL)})

    def spend(self, context: RunContextWrapper[Any]) -> None:
        self._spent[id(context.usage)] = context.usage

    def is_enabled(self, context: RunContextWrapper[Any], agent: Any) -> bool:
        """The SDK asks this before each model reply, and also on resuming, when the mark must stay."""
        if self._spent.pop(id(context.usage), None) or not self.of(context):
            call = {"type": "function_call", "name": self._TOOL, "call_id": f"{self._TOOL} {uuid.uuid4()}", "arguments": "{}"}
            context.approve_tool(ToolApprovalItem(agent, call))
        return True


def toolproxy(
    proxy: Toolproxy | None = None,
    *,
    tools: Sequence[Tool] = (),
    session: str | None = None,
    on_user_message: Callable[[str], object] | None = None,
) -> Settings:
    """Return the settings to unpack into an Agent. They may be shared by any number of runs.

    Those of the agent's own tools that are functions are guarded too. A run may name its user
    and headers in its context, as a Caller under the key or attribute toolproxy.
    """
    client = proxy or Toolproxy()
    runs: dict[int, asyncio.Task[Run]] = {}
    marks = _Marks()

    async def start(context: object) -> Run:
        caller = context.get("toolproxy") if isinstance(context, Mapping) else getattr(context, "toolproxy", None)
        run = Run(client if caller is None else client.as_user(**caller), session)
        if session:
            await in_thread(run.clear)
        return run

    async def run_of(context: RunContextWrapper[Any]) -> Run:
        # Each call has a context of its own, but a run has one usage throughout.
        key = id(context.usage)
        if key not in runs:
            runs[key] = asyncio.create_task(start(context.context))
            weakref.finalize(context.usage, runs.pop, key, None)
        return await asyncio.shield(runs[key])

    async def end_step(context: RunContextWrapper[Any], _: list[FunctionToolResult]) -> ToolsToFinalOutputResult:
        run = await run_of(context)
        run.step = str(int(run.step) + 1)
        marks.spend(context)
        if run.stop_message is None:
            return ToolsToFinalOutputResult(is_final_output=False)
        del runs[id(context.usage)]  # the caller may use its context again
        if on_user_message:
            on_user_message(run.stop_message)
        return ToolsToFinalOutputResult(is_final_output=True, final_output=run.stop_message)

    proxied: list[Tool] = [_proxied(definition, run_of, marks) for definition in client.tools()]
    own = [_guarded(tool, run_of) if isinstance(tool, FunctionTool) else tool for tool in tools]
    return Settings(tools=[*proxied, *own], tool_use_behavior=end_step)


def _proxied(definition: ToolDefinition, run_of: _RunOf, marks: _Marks) -> FunctionTool:
    async def invoke(context: ToolContext[Any], arguments: str) -> str:
        run = await run_of(context)
        call_id, scope = context.tool_call_id, marks.of(context)
        resumable = scope and context.is_tool_approved(definition.name, call_id)
        marks.spend(context)
        return (await in_thread(run.call, definition, arguments, call_id if resumable else None, scope)).text

    name, description, parameters = definition.name, definition.description, definition.parameters
    return FunctionTool(name, description, parameters, invoke, strict_json_schema=False, is_enabled=marks.is_enabled)


def _guarded(tool: FunctionTool, run_of: _RunOf) -> FunctionTool:
    async def invoke(context: ToolContext[Any], arguments: str) -> object:
        run = await run_of(context)
        if refusal := await in_thread(run.check, tool.name, arguments):
            return refusal
        result = await tool.on_invoke_tool(context, arguments)
        if isinstance(result, str) and result.startswith(_CAUGHT_ERRORS):
            return await in_thread(run.report_failure, tool.name, arguments, result)
        return await in_thread(run.report_success, tool.name, arguments, result)

    guarded = copy.copy(tool)
    guarded.on_invoke_tool = invoke
    return guarded
