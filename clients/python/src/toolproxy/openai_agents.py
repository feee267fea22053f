"""toolproxy for the OpenAI Agents SDK."""

from __future__ import annotations

import asyncio
import copy
import re
import weakref
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypedDict

from agents import FunctionTool, FunctionToolResult, RunContextWrapper, Tool, ToolsToFinalOutputFunction, ToolsToFinalOutputResult
from agents.tool_context import ToolContext

from ._threads import in_thread
from .client import ToolDefinition, Toolproxy
from .run import Run

# How the SDK words an exception in a tool that has no failure_error_function of its own.
_CAUGHT_ERRORS = ("An error occurred while running the tool.", "An error occurred while parsing tool arguments.")

# Some providers number their calls, as in call_0, and so every conversation has the same ids.
_NUMBERED = re.compile(r"(^|[^a-zA-Z0-9])\d{1,4}$")

_RunOf = Callable[[RunContextWrapper[Any]], Awaitable[Run]]


class Settings(TypedDict):
    tools: list[Tool]
    tool_use_behavior: ToolsToFinalOutputFunction[Any]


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
        if run.stop_message is None:
            return ToolsToFinalOutputResult(is_final_output=False)
        del runs[id(context.usage)]  # the caller may use its context again
        if on_user_message:
            on_user_message(run.stop_message)
        return ToolsToFinalOutputResult(is_final_output=True, final_output=run.stop_message)

    proxied: list[Tool] = [_proxied(definition, run_of, session) for definition in client.tools()]
    own = [_guarded(tool, run_of) if isinstance(tool, FunctionTool) else tool for tool in tools]
    return Settings(tools=[*proxied, *own], tool_use_behavior=end_step)


def _proxied(definition: ToolDefinition, run_of: _RunOf, session: str | None) -> FunctionTool:
    async def invoke(context: ToolContext[Any], arguments: str) -> str:
        run = await run_of(context)
        # An approved call may be resumed twice from a saved state, which keeps its id and its usage.
        call_id = context.tool_call_id
        resumable = context.is_tool_approved(definition.name, call_id) and (session or not _NUMBERED.search(call_id))
        scope = (session, context.usage.requests, context.usage.total_tokens)
        return (await in_thread(run.call, definition, arguments, call_id if resumable else None, scope)).text

    return FunctionTool(definition.name, definition.description, definition.parameters, invoke, strict_json_schema=False)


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
