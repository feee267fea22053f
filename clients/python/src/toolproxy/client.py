from __future__ import annotations

import http.client
import json
import os
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, cast

Action = Literal["retry", "wait", "stop", "fallback", "fix", "ask_user", "verify", "log"]
FailureType = Literal[
    "transient", "rate_limit", "server", "auth", "circuit_open", "quota", "invalid_request", "blocked", "unknown"
]


class Repair(TypedDict, total=False):
    state: Literal["retry", "aborted", "blocked", "no_session"]
    attempt: int
    max: int
    note: str


class Outcome(TypedDict, total=False):
    """How a call ended. The proxy's /openapi.yaml describes every field."""

    id: str
    status: Literal["ok", "error", "pending"]
    tool: str
    result: Any
    notice: str
    type: FailureType
    action: Action
    retry_after: float
    message: str  # for the model
    user_message: str  # for the user
    executed: Literal["no", "unknown", "yes"]
    upstream_body: Any  # all that the upstream said of a failure
    attempts: int
    replayed: bool  # the outcome is that of an earlier call, which was not run again
    repair: Repair


class Caller(TypedDict, total=False):
    """Whom a run's calls are made for: see Toolproxy."""

    user: str
    headers: Mapping[str, str]


@dataclass(frozen=True)
class ToolDefinition:
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON Schema of an object
    effect: Literal["read", "idempotent", "write"]


class ToolproxyError(Exception):
    """The proxy could not be reached, or refused a request. A failed tool call is an Outcome instead."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Toolproxy:
    """The URL and the key default to $TOOLPROXY_URL and $TOOLPROXY_API_KEY. Times are in seconds.

    The user is sent as X-User-Id. The headers are for an upstream that takes a credential from ${header:NAME}.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        timeout: float = 600,
        *,
        user: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.url = (url or os.environ.get("TOOLPROXY_URL") or "http://127.0.0.1:8080").rstrip("/")
        self.timeout = timeout
        self._api_key = api_key or os.environ.get("TOOLPROXY_API_KEY")
        self._headers = dict(headers or {})
        if user is not None:
            self._headers["X-User-Id"] = str(user).encode().decode("latin-1")  # so that urllib sends UTF-8

    def as_user(self, user: str | None = None, headers: Mapping[str, str] | None = None) -> Toolproxy:
        """Return a client for another user, who gets none of this one's headers."""
        return Toolproxy(self.url, self._api_key, self.timeout, user=user, headers=headers)

    def tools(self) -> list[ToolDefinition]:
        """List the tools, with their schemas as the list for OpenAI has them."""
        effects = {tool["name"]: tool["effect"] for tool in self.request("GET", "/v1/tools")["tools"]}
        functions = [tool["function"] for tool in self.request("GET", "/v1/tools?format=openai")]
        return [
            ToolDefinition(f["name"], f.get("description", ""), f["parameters"], effects.get(f["name"], "write"))
            for f in functions
        ]

    def invoke(
        self,
        tool: str,
        arguments: object = None,
        *,
        session: str | None = None,
        step: str | None = None,
        idempotency_key: str | None = None,
        deadline: float | None = None,
    ) -> Outcome:
        fields = dict(
            tool=tool, arguments=arguments, session=session, step=step, idempotency_key=idempotency_key, deadline=deadline
        )
        return cast(Outcome, self.request("POST", "/v1/invoke", {k: v for k, v in fields.items() if v is not None}))

    def clear(self, session: str, timeout: float | None = None) -> None:
        """End a session's counts and blocks. Call it when the user speaks."""
        self.request("DELETE", "/v1/sessions/" + urllib.parse.quote(session, safe=""), timeout=timeout)

    def request(
        self, method: str, path: str, body: object = None, headers: Mapping[str, str] | None = None, timeout: float | None = None
    ) -> Any:
        """Send a request to any of the proxy's routes, and return the reply's JSON."""
        data = None if body is None else json.dumps(body, default=str).encode()
        request = urllib.request.Request(
            self.url + path, data, {"Content-Type": "application/json", **(headers or {})}, method=method
        )
        for name, value in self._headers.items():
            request.add_unredirected_header(name, value)
        if self._api_key:
            request.add_unredirected_header("Authorization", f"Bearer {self._api_key}")
        try:
            with urllib.request.urlopen(request, timeout=timeout or self.timeout) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            text = error.read(1000).decode(errors="replace").strip()
            raise ToolproxyError(f"toolproxy answered HTTP {error.code}: {text}", error.code) from None
        except (OSError, http.client.HTTPException, json.JSONDecodeError) as error:
            raise ToolproxyError(f"no reply from toolproxy at {self.url}: {error}") from error
