from __future__ import annotations

import hashlib
import json
import logging
import urllib.parse
import uuid
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from .client import Outcome, ToolDefinition, Toolproxy, ToolproxyError
from .passthrough import failure_of

_GUARD_TIMEOUT = 5
_LONGEST_REPORT = 64_000  # how much of a local tool's output the proxy gets to compare

_log = logging.getLogger("toolproxy")
Result = TypeVar("Result")


class Answer(NamedTuple):
    text: str  # for the model
    failed: bool


class Run:
    """One run of an agent, from a user's message to the answer. The adapters are built on it."""

    def __init__(self, proxy: Toolproxy, session: str | None = None, step: str = "0") -> None:
        self.session = session or str(uuid.uuid4())
        self.step = step
        self.stop_message: str | None = None  # set once the run should end: what to tell the user
        self.in_doubt: set[str] = set()  # the tools that have a write which may have run
        self._proxy = proxy

    def clear(self) -> None:
        """Start afresh in a named session: the user has spoken, and may have fixed what was failing."""
        try:
            self._proxy.clear(self.session, _GUARD_TIMEOUT)
        except ToolproxyError as error:
            _log.warning("going on without the repair policy: %s", error)

    def call(self, tool: ToolDefinition, arguments: object, call_id: str | None = None, scope: Sequence[object] = ()) -> Answer:
        """Run one of the proxy's tools.

        Give call_id if the framework may run this very call again, as after an approval: a write then
        runs once. Scope is what that id is unique within, by default this session and step.
        """
        path = "/v1/tool-calls?" + urllib.parse.urlencode({"format": "openai", "session": self.session, "step": self.step})
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        body = [{"id": call_id, "type": "function", "function": {"name": tool.name, "arguments": text}}]
        keyed = None
        # A new key would tell the proxy that a model's repeat of a write in doubt is another write.
        if tool.effect == "write" and call_id and tool.name not in self.in_doubt:
            keyed = {"Idempotency-Key": _key(call_id, scope or (self.session, self.step))}
        try:
            reply = self._proxy.request("POST", path, body, keyed)
        except ToolproxyError as error:
            if tool.effect == "write" and (error.status or 500) >= 500:
                self.in_doubt.add(tool.name)
                raise ToolproxyError(f"{error}. The write may have run: check before repeating it.", error.status) from error
            if error.status != 422:  # some providers give every call of a reply the same id
                raise
            reply = self._proxy.request("POST", path, body)
        outcome: Outcome = reply["outcomes"][0]
        if outcome.get("action") == "verify" or outcome["status"] == "pending":
            self.in_doubt.add(tool.name)
        if reply["stop"]:
            self._stop(outcome, next(iter(reply["user_messages"]), None))
        return Answer(reply["messages"][0]["content"], outcome["status"] == "error")

    def check(self, tool: str, arguments: object) -> str | None:
        """Ask before one of the agent's own tools runs. Return the refusal for the model, if there is one."""
        outcome = self._guard("check", tool=tool, arguments=arguments)
        return outcome["message"] if outcome.get("type") == "blocked" else None

    def report_failure(self, tool: str, arguments: object, error: object) -> str:
        """Report such a tool's failure, and return what the model should read."""
        passed = failure_of(error) or {}
        text = passed.get("message") or str(error) or repr(error)
        outcome = self._guard("report", tool=tool, arguments=arguments, error=text[-_LONGEST_REPORT:])
        if passed.get("type") == "blocked":
            self._stop({**passed, "tool": tool}, None)
        # The note invites another try, which would contradict these orders.
        if passed.get("action") in ("verify", "stop", "ask_user"):
            return text
        # The proxy's message quotes only the start of a long error, and gives an order of its own.
        if outcome.get("action") == "ask_user":
            return f"{text}\nDo not repeat this call. Ask the user how to go on."
        if note := outcome.get("repair", {}).get("note"):
            return f"{text}\n[{note}] {outcome.get('notice', '')}".strip()
        return text

    def report_success(self, tool: str, arguments: object, result: Result) -> Result | str:
        """Report its success, and return the result, with the proxy's notice after a text."""
        text = repr(result)
        comparable = {"result": text} if len(text) <= _LONGEST_REPORT else {}
        notice = self._guard("report", tool=tool, arguments=arguments, **comparable).get("notice")
        return f"{result}\n[{notice}]" if notice and isinstance(result, str) else result

    def _guard(self, route: str, **fields: object) -> Outcome:
        body = {"session": self.session, "step": self.step, **fields}
        try:
            outcome: Outcome = self._proxy.request("POST", f"/v1/repair/{route}", body, timeout=_GUARD_TIMEOUT)
        except ToolproxyError as error:
            # The agent's own tools must go on working when the proxy is down.
            _log.warning("going on without the repair policy: %s", error)
            return {}
        if outcome.get("type") == "blocked" or outcome.get("repair", {}).get("state") == "aborted":
            self._stop(outcome, outcome.get("user_message"))
        return outcome

    def _stop(self, outcome: Outcome, user_message: str | None) -> None:
        why = "keeps failing."
        if outcome.get("action") == "verify":
            why = "may already have taken effect. Check that before it is repeated."
        fallback = f"The agent was stopped from repeating a call to {outcome.get('tool')} that {why}"
        self.stop_message = self.stop_message or user_message or fallback


def _key(call_id: str, scope: Sequence[object]) -> str:
    digest = hashlib.sha256(json.dumps([*scope, call_id]).encode()).hexdigest()
    return f"{urllib.parse.quote(call_id)[:128]}:{digest[:32]}"
