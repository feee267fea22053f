"""toolproxy for LangChain's create_agent, whose agents are LangGraph graphs."""

from __future__ import annotations

import itertools
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.tools.tool_node import ToolCallRequest
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.tools import StructuredTool, ToolException
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

from ._threads import in_thread
from .client import ToolDefinition, Toolproxy
from .passthrough import failure_of
from .run import Run

# What the middleware must remember is kept in the messages' metadata, so that it
# belongs to one conversation and survives a checkpoint.
_SESSION = "toolproxy_session"
_STOP = "toolproxy_stop"
_IN_DOUBT = "toolproxy_in_doubt"

_ToolResult = ToolMessage | Command[Any]


class ToolproxyMiddleware(AgentMiddleware):
    """Gives an agent the proxy's tools, and guards its own. A thread_id is the session, unless one is named here.

    A run may name its user and headers in its config, as {"configurable": {"toolproxy": {"user": ..., "headers": ...}}}.
    """

    def __init__(
        self,
        proxy: Toolproxy | None = None,
        *,
        session: str | None = None,
        on_user_message: Callable[[str], object] | None = None,
        guard_own_tools: bool = True,
    ) -> None:
        self._proxy = proxy or Toolproxy()
        self._session = session
        self._on_user_message = on_user_message
        self._guard_own_tools = guard_own_tools
        self._definitions = {definition.name: definition for definition in self._proxy.tools()}
        # These only describe the tools to the model: wrap_tool_call runs them.
        self.tools = [
            StructuredTool(name=d.name, description=d.description, args_schema=d.parameters) for d in self._definitions.values()
        ]

    def wrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]
    ) -> ModelResponse | AIMessage:
        if stop := self._stop_reply(request):
            return stop
        session = self._session_of(request, _configurable())
        return _with_session(handler(request), session)

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse | AIMessage:
        if stop := self._stop_reply(request):
            return stop
        session = await in_thread(self._session_of, request, _configurable())
        return _with_session(await handler(request), session)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _ToolResult]) -> _ToolResult:
        run, name, arguments = self._run_of(request), request.tool_call["name"], request.tool_call["args"]
        if name in self._definitions or not self._guard_own_tools:
            return _with_state(handler(self._through_proxy(request, run)), run)
        if refusal := run.check(name, arguments):
            return _with_state(_failure(request, refusal), run)
        try:
            result = handler(request)
        except GraphBubbleUp:  # an interrupt is LangGraph's way to pause, and no failure
            raise
        except Exception as error:
            return _report_exception(request, error, run)
        return _report(request, result, run)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_ToolResult]]
    ) -> _ToolResult:
        run, name, arguments = self._run_of(request), request.tool_call["name"], request.tool_call["args"]
        if name in self._definitions or not self._guard_own_tools:
            return _with_state(await handler(self._through_proxy(request, run)), run)
        if refusal := await in_thread(run.check, name, arguments):
            return _with_state(_failure(request, refusal), run)
        try:
            result = await handler(request)
        except GraphBubbleUp:
            raise
        except Exception as error:
            return await in_thread(_report_exception, request, error, run)
        return await in_thread(_report, request, result, run)

    def _stop_reply(self, request: ModelRequest) -> AIMessage | None:
        results = itertools.takewhile(lambda m: isinstance(m, ToolMessage), reversed(request.state["messages"]))
        message = _first_metadata(results, _STOP)
        if message and self._on_user_message:
            self._on_user_message(message)
        return AIMessage(message) if message else None

    def _session_of(self, request: ModelRequest, configurable: dict[str, Any]) -> str:
        this_run = itertools.takewhile(lambda m: not isinstance(m, HumanMessage), reversed(request.state["messages"]))
        if session := _first_metadata(this_run, _SESSION):
            return session
        thread_id = configurable.get("thread_id")
        named = self._session or (None if thread_id is None else str(thread_id))
        run = Run(self._proxy_for(configurable), named)
        if named:
            run.clear()
        return run.session

    def _run_of(self, request: ToolCallRequest) -> Run:
        replies = [message for message in reversed(request.state["messages"]) if isinstance(message, AIMessage)]
        proxy = self._proxy_for(request.runtime.config.get("configurable", {}))
        run = Run(proxy, _first_metadata(replies, _SESSION), replies[0].id or str(len(replies)))
        for message in request.state["messages"]:
            run.in_doubt.update(message.response_metadata.get(_IN_DOUBT, ()))
        return run

    def _proxy_for(self, configurable: dict[str, Any]) -> Toolproxy:
        return self._proxy.as_user(**configurable["toolproxy"]) if "toolproxy" in configurable else self._proxy

    def _through_proxy(self, request: ToolCallRequest, run: Run) -> ToolCallRequest:
        definition: ToolDefinition | None = self._definitions.get(request.tool_call["name"])
        if definition is None:
            return request

        def call(**_: object) -> str:
            answer = run.call(definition, request.tool_call["args"], request.tool_call["id"])
            if answer.failed:
                raise ToolException(answer.text)
            return answer.text

        async def acall(**_: object) -> str:
            return await in_thread(call)

        tool = StructuredTool(
            name=definition.name, args_schema=definition.parameters, func=call, coroutine=acall, handle_tool_error=True
        )
        return request.override(tool=tool)


def _configurable() -> dict[str, Any]:
    try:
        return get_config().get("configurable", {})
    except RuntimeError:  # Python 3.10 does not pass the config on to async code
        return {}


def _first_metadata(messages: Iterable[BaseMessage], key: str) -> str | None:
    return next((message.response_metadata[key] for message in messages if key in message.response_metadata), None)


def _with_session(response: ModelResponse, session: str) -> ModelResponse:
    for message in response.result:
        message.response_metadata[_SESSION] = session
    return response


def _with_state(result: _ToolResult, run: Run) -> _ToolResult:
    if run.stop_message and isinstance(result, ToolMessage):
        result.response_metadata[_STOP] = run.stop_message
    if run.in_doubt and isinstance(result, ToolMessage):
        result.response_metadata[_IN_DOUBT] = sorted(run.in_doubt)
    return result


def _failure(request: ToolCallRequest, text: str) -> ToolMessage:
    return ToolMessage(text, name=request.tool_call["name"], tool_call_id=request.tool_call["id"], status="error")


def _report_exception(request: ToolCallRequest, error: Exception, run: Run) -> _ToolResult:
    text = run.report_failure(request.tool_call["name"], request.tool_call["args"], error if failure_of(error) else repr(error))
    return _with_state(_failure(request, text), run)


def _report(request: ToolCallRequest, result: _ToolResult, run: Run) -> _ToolResult:
    name, arguments = request.tool_call["name"], request.tool_call["args"]
    if not isinstance(result, ToolMessage):
        run.report_success(name, arguments, result)
    elif result.status == "error":
        result.content = run.report_failure(name, arguments, result.text)
    else:
        result.content = run.report_success(name, arguments, result.content)
    return _with_state(result, run)
