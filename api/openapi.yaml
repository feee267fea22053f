openapi: 3.0.3
info:
  title: toolproxy
  version: "1"
  license: {name: MIT}
  description: |
    toolproxy runs an agent's tool calls. Every outcome of a call, a failure
    too, is HTTP 200, so that no client library hides it or retries it. Only a
    request that is not a call gets another status, in the same error shape.

    Any request may name its user in `X-User-Id`. What is private to a client is
    then private to that user. It also carries each header that the config takes
    a credential from, with `${header:NAME}`.

    Later releases may add fields to replies, so ignore those you do not know.
servers:
  - url: http://127.0.0.1:8080
security:
  - key: []
  - {} # a proxy with no clients needs no key
paths:
  /v1/invoke:
    post:
      operationId: invoke
      summary: Run one tool call
      parameters:
        - $ref: "#/components/parameters/UserHeader"
        - $ref: "#/components/parameters/SessionHeader"
        - $ref: "#/components/parameters/SessionQuery"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Call"}
            example: {tool: search, arguments: {query: circuit breakers}, session: chat-42}
      responses:
        "200": {$ref: "#/components/responses/Outcome"}
        "422":
          description: The idempotency key was used for another tool or other arguments.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Failure"}
        default: {$ref: "#/components/responses/Refused"}
  /v1/tools:
    get:
      operationId: list_tools
      summary: List the tools that this client may call
      parameters:
        - name: format
          in: query
          description: With a format, the reply is the array to pass as that SDK's `tools`.
          schema: {$ref: "#/components/schemas/Format"}
        - name: q
          in: query
          description: Words for what a tool should do. The tools that match are returned best first, including those that `tool_search` keeps out of the list.
          schema: {type: string}
        - name: limit
          in: query
          description: The most tools to return. With `q` the default is 10.
          schema: {type: integer, minimum: 1}
      responses:
        "200":
          description: The tools.
          content:
            application/json:
              schema:
                oneOf:
                  - type: object
                    required: [tools]
                    properties:
                      tools: {type: array, items: {$ref: "#/components/schemas/Tool"}}
                  - {type: array, items: {type: object}}
        default: {$ref: "#/components/responses/Refused"}
  /v1/tool-calls:
    post:
      operationId: run_tool_calls
      summary: Run every call in a model's reply, as one step
      description: >
        Reads that stand together run side by side; anything else runs alone, in
        order. An `Idempotency-Key` gives each call a key of its own.
      parameters:
        - {name: format, in: query, required: true, schema: {$ref: "#/components/schemas/Format"}}
        - $ref: "#/components/parameters/UserHeader"
        - $ref: "#/components/parameters/SessionHeader"
        - $ref: "#/components/parameters/SessionQuery"
        - $ref: "#/components/parameters/IdempotencyKey"
        - {name: step, in: query, description: Joins the calls of one model reply that are sent in several requests., schema: {type: string}}
      requestBody:
        required: true
        description: The model's reply as the SDK returned it, whole or just its message.
        content:
          application/json:
            schema: {}
      responses:
        "200":
          description: One result for each call, in order.
          content:
            application/json:
              schema:
                type: object
                required: [messages, user_messages, stop, outcomes]
                properties:
                  messages: {description: Append these to the conversation., type: array, items: {type: object}}
                  user_messages: {description: Show these to the user., type: array, items: {type: string}}
                  stop: {description: "End the agent's turn: a call aborted, or the repair policy refused one.", type: boolean}
                  outcomes:
                    description: How each call ended, in order. The fields are those of an Outcome.
                    type: array
                    items:
                      type: object
                      required: [id, status]
                      properties:
                        id: {type: string}
                        call_id: {type: string, description: The id that the model's vendor gave the call.}
                        tool: {type: string}
                        status: {type: string}
                        type: {type: string}
                        action: {type: string}
                        executed: {type: string}
                        retry_after: {type: number}
        default: {$ref: "#/components/responses/Refused"}
  /v1/http/{name}/{path}:
    summary: Pass a request through to an upstream that has `passthrough` on
    description: >
      Every method but CONNECT and TRACE is served as GET is here. The query, headers and body are the caller's own.
      The proxy's key may be wherever the API takes its own.
    parameters:
      - $ref: "#/components/parameters/UpstreamName"
      - {name: path, in: path, required: true, description: "What follows the upstream's url, with any number of slashes.", schema: {type: string}}
      - $ref: "#/components/parameters/UserHeader"
      - $ref: "#/components/parameters/SessionHeader"
      - $ref: "#/components/parameters/IdempotencyKey"
    get:
      operationId: pass_through
      summary: Send a request to the upstream, with the proxy's protection
      responses:
        default:
          description: The upstream's own reply. If the proxy refused the request or got no reply, the body is a Failure.
          headers:
            Toolproxy-Id: {schema: {type: string}}
            Toolproxy-Attempts: {schema: {type: integer}}
            Toolproxy-Type: {description: A failure's type., schema: {type: string}}
            Toolproxy-Action: {description: A failure's action., schema: {type: string}}
            Toolproxy-Executed: {description: Whether a failed write ran., schema: {type: string, enum: ["no", unknown, "yes"]}}
            Toolproxy-Message: {description: "A failure's message or a success's notice, percent-encoded.", schema: {type: string}}
            Toolproxy-Replayed: {description: The reply is that of an earlier request., schema: {type: boolean}}
            Toolproxy-Source: {schema: {type: string, enum: [cache, stale]}}
            X-Should-Retry: {description: "`false` when an SDK should not retry. Stripe-Should-Retry says the same.", schema: {type: boolean}}
          content:
            "*/*":
              schema: {type: string, format: binary}
  /v1/repair/check:
    post:
      operationId: check_local_call
      summary: Ask whether the agent may run a tool of its own
      description: Status `ok` means run it. A refusal has the type `blocked`.
      parameters:
        - $ref: "#/components/parameters/UserHeader"
        - $ref: "#/components/parameters/SessionHeader"
        - $ref: "#/components/parameters/SessionQuery"
      requestBody: {$ref: "#/components/requestBodies/LocalCall"}
      responses:
        "200": {$ref: "#/components/responses/Outcome"}
        default: {$ref: "#/components/responses/Refused"}
  /v1/repair/report:
    post:
      operationId: report_local_call
      summary: Tell how a tool that the agent ran itself ended
      parameters:
        - $ref: "#/components/parameters/UserHeader"
        - $ref: "#/components/parameters/SessionHeader"
        - $ref: "#/components/parameters/SessionQuery"
      requestBody: {$ref: "#/components/requestBodies/LocalCall"}
      responses:
        "200": {$ref: "#/components/responses/Outcome"}
        default: {$ref: "#/components/responses/Refused"}
  /v1/hooks/claude-code:
    post:
      operationId: claude_code_hook
      summary: Check or report a call, in Claude Code's hook format
      requestBody: {$ref: "#/components/requestBodies/Hook"}
      responses:
        "200": {$ref: "#/components/responses/Hook"}
        default: {$ref: "#/components/responses/Refused"}
  /v1/hooks/gemini-cli:
    post:
      operationId: gemini_cli_hook
      summary: Check or report a call, in Gemini CLI's hook format
      requestBody: {$ref: "#/components/requestBodies/Hook"}
      responses:
        "200": {$ref: "#/components/responses/Hook"}
        default: {$ref: "#/components/responses/Refused"}
  /v1/calls/{id}:
    get:
      operationId: get_call
      summary: Tell how a recent call went, attempt by attempt
      description: >
        For the call's own client or an admin, from the replica that served it. A replica keeps its last 10,000 calls
        that failed or were retried, and 2,000 others. Any other id gets 404.
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The call, with no arguments and no result.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/CallRecord"}
        default: {$ref: "#/components/responses/Refused"}
  /v1/calls/{id}/result:
    get:
      operationId: download_result
      summary: Download the whole result of a call that was cut, binary or pending
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The body, with its own content type.
          content:
            "*/*":
              schema: {type: string, format: binary}
        "202": {$ref: "#/components/responses/Outcome"}
        "409": {$ref: "#/components/responses/Outcome"}
        default: {$ref: "#/components/responses/Refused"}
  /v1/calls/{id}/cancel:
    post:
      operationId: cancel_call
      summary: Stop a pending call, or a write whose reply is still awaited
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Outcome"}
        default: {$ref: "#/components/responses/Refused"}
  /v1/sessions/{id}:
    parameters:
      - $ref: "#/components/parameters/SessionID"
      - $ref: "#/components/parameters/SessionIDInQuery"
      - $ref: "#/components/parameters/Client"
      - $ref: "#/components/parameters/User"
    get:
      operationId: get_session
      summary: Show a session's failing and blocked calls
      responses:
        "200":
          description: The session. One that is unknown has no calls.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Session"}
        default: {$ref: "#/components/responses/Refused"}
    delete:
      operationId: clear_session
      summary: End a session's counts and blocks
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Refused"}
  /v1/upstreams:
    get:
      operationId: list_upstreams
      summary: Show each upstream's breaker and queues (admin)
      responses:
        "200":
          description: The upstreams, the worst first.
          content:
            application/json:
              schema:
                type: object
                required: [upstreams]
                properties:
                  upstreams: {type: array, items: {$ref: "#/components/schemas/Upstream"}}
        default: {$ref: "#/components/responses/Refused"}
  /v1/upstreams/{name}/reset:
    post:
      operationId: reset_upstream
      summary: Close an upstream's breaker (admin)
      parameters:
        - $ref: "#/components/parameters/UpstreamName"
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Refused"}
  /mcp:
    post:
      operationId: mcp_message
      summary: Send an MCP message (streamable HTTP)
      parameters:
        - $ref: "#/components/parameters/UserHeader"
        - $ref: "#/components/parameters/SessionHeader"
        - $ref: "#/components/parameters/SessionQuery"
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object}
      responses:
        default: {$ref: "#/components/responses/MCP"}
    get:
      operationId: mcp_listen
      summary: Listen for MCP notices, on revisions that have sessions
      responses:
        default: {$ref: "#/components/responses/MCP"}
    delete:
      operationId: mcp_end
      summary: End an MCP session
      responses:
        default: {$ref: "#/components/responses/MCP"}
  /healthz:
    get:
      operationId: healthz
      summary: Say that the process is alive
      security: []
      responses:
        "200": {$ref: "#/components/responses/Status"}
    head:
      operationId: healthz_head
      summary: The same, with no body
      security: []
      responses:
        "200": {description: Alive.}
  /readyz:
    get:
      operationId: readyz
      summary: Say whether to send calls here
      description: Ready from when each MCP upstream has been tried until shutdown begins, whatever the upstreams' health.
      security: []
      responses:
        "200": {$ref: "#/components/responses/Status"}
        "503": {$ref: "#/components/responses/Status"}
    head:
      operationId: readyz_head
      summary: The same, with no body
      security: []
      responses:
        "200": {description: Ready.}
        "503": {description: Starting or stopping.}
  /metrics:
    get:
      operationId: metrics
      summary: Give Prometheus metrics
      responses:
        "200":
          description: The metrics.
          content:
            text/plain:
              schema: {type: string}
        default: {$ref: "#/components/responses/Refused"}
  /openapi.yaml:
    get:
      operationId: openapi
      summary: Give this document
      responses:
        "200":
          description: This document.
          content:
            application/yaml: {}
        default: {$ref: "#/components/responses/Refused"}
  /debug:
    get:
      operationId: panel
      summary: Show the live panel (admin)
      security: &panel
        - key: []
        - password: []
        - {}
      responses:
        "200":
          description: The page.
          content:
            text/html: {}
        default: {$ref: "#/components/responses/Refused"}
  /debug/:
    get:
      operationId: panel_with_slash
      summary: Lead to the panel
      security: []
      responses:
        "302": {description: It is at /debug.}
  /debug/stats:
    get:
      operationId: panel_stats
      summary: Give the panel's data (admin)
      parameters:
        - {name: tool, in: query, description: "Lists only the tools whose name holds this, and finds the calls and sessions that it names.", schema: {type: string}}
      security: *panel
      responses:
        "200":
          description: What the panel shows. Its shape follows the page; build on /metrics and /v1/upstreams instead.
          content:
            application/json:
              schema:
                type: object
                required: [upstreams, tools, blocked_sessions, recent_failures, reload, store]
        default: {$ref: "#/components/responses/Refused"}
  /debug/upstreams/{name}/reset:
    post:
      operationId: panel_reset_upstream
      summary: Close a breaker, for the panel's button (admin)
      security: *panel
      parameters:
        - $ref: "#/components/parameters/UpstreamName"
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Refused"}
  /debug/sessions/{id}:
    delete:
      operationId: panel_clear_session
      summary: Clear a session, for the panel's button (admin)
      security: *panel
      parameters:
        - $ref: "#/components/parameters/SessionID"
        - $ref: "#/components/parameters/SessionIDInQuery"
        - $ref: "#/components/parameters/Client"
        - $ref: "#/components/parameters/User"
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Refused"}
components:
  securitySchemes:
    key: {type: http, scheme: bearer, description: A client's key.}
    password: {type: http, scheme: basic, description: "An admin's key as the password, with any user name."}
  parameters:
    UserHeader: {name: X-User-Id, in: header, description: The user for whom the client acts., schema: {type: string}}
    SessionHeader: {name: X-Session-Id, in: header, description: "The session, if the body names none.", schema: {type: string}}
    SessionQuery: {name: session, in: query, description: "The session, if neither body nor header names one.", schema: {type: string}}
    IdempotencyKey: {name: Idempotency-Key, in: header, description: "The idempotency key, if the body has none.", schema: {type: string}}
    SessionID: {name: id, in: path, required: true, schema: {type: string}}
    SessionIDInQuery: {name: session_id, in: query, description: "Overrides the path's id, for one that a path cannot hold, such as `..`.", schema: {type: string}}
    Client: {name: client, in: query, description: "For an admin: the client whose session is meant.", schema: {type: string}}
    User: {name: user, in: query, description: "For an admin: the user whose session is meant.", schema: {type: string}}
    UpstreamName: {name: name, in: path, required: true, schema: {type: string}}
  requestBodies:
    LocalCall:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [tool]
            properties:
              tool: {type: string, description: Any name.}
              arguments: {description: The call's arguments.}
              session: {$ref: "#/components/schemas/ID"}
              step: {$ref: "#/components/schemas/ID"}
              result: {description: "What the tool returned. It is only compared, to tell the model of a call that keeps giving the same result."}
              error: {type: string, nullable: true, description: "In a report, the text of the failure. Absent or empty for a success."}
    Hook:
      required: true
      description: The program's hook payload.
      content:
        application/json:
          schema: {type: object}
  responses:
    Outcome:
      description: How the call ended, or under respond_within that it is still running.
      content:
        application/json:
          schema:
            oneOf:
              - $ref: "#/components/schemas/Success"
              - $ref: "#/components/schemas/Failure"
              - $ref: "#/components/schemas/Pending"
    Refused:
      description: >
        Not a call, and nothing was run: 400 malformed, 401 no valid key, 403 not
        allowed, 404 no such route, upstream or id, 405 wrong method, 408 too slow,
        410 an expired id, 413 over a limit, 422 a reused idempotency key, 503 the proxy is full.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Failure"}
    Status:
      description: A bare status.
      content:
        application/json:
          schema:
            type: object
            required: [status]
            properties:
              status: {type: string, enum: [ok, starting, stopping]}
    Hook:
      description: The answer in the program's format; `{}` when there is nothing to say.
      content:
        application/json:
          schema: {type: object}
    MCP:
      description: As the Model Context Protocol specifies.
  schemas:
    ID:
      description: At most limits.max_id_bytes long.
      oneOf: [{type: string}, {type: number}]
    Format: {type: string, enum: [openai, openai-responses, anthropic, gemini]}
    Call:
      type: object
      required: [tool]
      additionalProperties: false
      properties:
        tool: {type: string}
        arguments: {description: "An object, or the model's own text of one."}
        session: {$ref: "#/components/schemas/ID"}
        step: {$ref: "#/components/schemas/ID"}
        idempotency_key: {$ref: "#/components/schemas/ID"}
        deadline:
          description: Shortens the tool's deadline. Seconds, or text such as `500ms`.
          oneOf: [{type: string}, {type: number}]
    Success:
      type: object
      required: [id, status, tool, attempts]
      properties:
        id: {type: string, description: "Also in the call's log line, its trace and /debug."}
        status: {type: string, enum: [ok]}
        tool: {type: string}
        result: {nullable: true, description: "The upstream's JSON, its text as a string, or null for no body. Absent for a local tool."}
        count: {type: integer, description: The number of items when result is an array.}
        headers: {type: object, additionalProperties: {type: string}, description: Those that result_headers names.}
        attempts: {type: integer, description: How many times the proxy tried an upstream.}
        fixes: {type: array, items: {type: string}, description: The slips in the arguments that were mended.}
        truncated: {type: boolean, description: The result was cut to max_result_bytes.}
        next: {$ref: "#/components/schemas/Next"}
        content: {type: array, items: {type: object}, description: "An MCP tool's blocks that add to its structured result, such as other text or a resource_link."}
        replayed: {type: boolean, description: "This is the outcome of an earlier call, with the same key or in the same session. Nothing was run for this one."}
        source: {type: string, enum: [cache, stale, fallback, confirmed]}
        age: {type: number, description: "With source: the result's age in seconds."}
        notice: {type: string, description: "For the model: that a result is cut, old, from a fallback or has a next page, or that the call keeps being repeated."}
    Pending:
      type: object
      required: [id, status, tool, message, next]
      properties:
        id: {type: string}
        status: {type: string, enum: [pending]}
        tool: {type: string}
        message: {type: string, description: Tells a model how to collect the outcome.}
        next: {$ref: "#/components/schemas/Next"}
        attempts: {type: integer}
        replayed: {type: boolean, description: This call joined the same one that was running.}
    Next:
      description: The arguments for toolproxy_result that go on from this reply.
      type: object
      required: [id]
      properties:
        id: {type: string}
        path: {type: string}
        search: {type: string}
        offset: {type: integer}
    Failure:
      type: object
      required: [status, type, action, message, attempts]
      properties:
        id: {type: string}
        status: {type: string, enum: [error]}
        tool: {type: string}
        type: {type: string, enum: [transient, rate_limit, server, auth, circuit_open, quota, invalid_request, blocked, unknown]}
        action: {type: string, enum: [retry, wait, stop, fallback, fix, ask_user, verify, log]}
        retry_after: {type: number, description: Seconds to wait.}
        message: {type: string, description: "What failed, and what to do. Show the model upstream_body too, where it says more."}
        detail: {type: string, maxLength: 2000, description: The upstream's own reason. Untrusted.}
        user_message: {type: string, description: "For the user, once, when the repair policy aborts."}
        executed: {type: string, enum: ["no", unknown, "yes"], description: Whether a failed write ran.}
        upstream_status: {type: integer}
        upstream_body: {description: "The upstream's whole reply, as JSON or text. It is masked, and cut to its two ends within max_result_bytes."}
        notice: {type: string, description: "What the proxy adds, such as that the server restarted. The message ends with it."}
        attempts: {type: integer}
        fixes: {type: array, items: {type: string}}
        replayed: {type: boolean}
        cancelled: {type: boolean, description: Its client cancelled the call.}
        repair:
          type: object
          required: [state]
          properties:
            state: {type: string, enum: [retry, aborted, blocked, no_session]}
            attempt: {type: integer}
            max: {type: integer}
            note: {type: string}
    Tool:
      type: object
      required: [name, description, input_schema, effect, upstream]
      properties:
        name: {type: string}
        description: {type: string}
        input_schema: {type: object}
        effect: {type: string, enum: [read, idempotent, write]}
        upstream: {type: string}
    Session:
      type: object
      required: [session, calls]
      properties:
        session: {type: string}
        calls:
          type: array
          items:
            type: object
            required: [tool, hash, state, failures]
            properties:
              tool: {type: string}
              hash: {type: string, description: Tells calls of one tool apart. Arguments are never stored.}
              state: {type: string, enum: [retry, blocked]}
              failures: {type: integer}
              failures_since_progress: {type: integer}
              reason: {type: string}
              since: {type: string, format: date-time}
              until: {type: string, format: date-time, description: When the cooldown lets one try through.}
    CallRecord:
      type: object
      required: [id, tool, time, duration_ms, status, attempts, history]
      properties:
        id: {type: string}
        tool: {type: string}
        client: {type: string}
        user: {type: string}
        session: {type: string}
        time: {type: string, format: date-time}
        duration_ms: {type: number}
        status: {type: string, description: "This and the next five are as in the call's Outcome."}
        type: {type: string}
        action: {type: string}
        executed: {type: string}
        source: {type: string}
        upstream_status: {type: integer}
        repair: {type: string, description: "The repair state, or recovered."}
        rescued: {type: string, description: "What saved a call that would have failed: retry, wait, mend, fallback, stale, hedge, late_reply or confirm."}
        listening: {type: boolean, description: "The caller was told that this write may have run, and the proxy still awaits its reply."}
        late: {type: boolean, description: "This is how a write ended after its caller was told that it may have run."}
        cause: {type: string, description: "What failed. Left out for invalid_request, where it could quote an argument."}
        attempts: {type: integer}
        history:
          type: array
          description: The attempts in order. Of more than 16, the first 15 and the last.
          items:
            type: object
            required: [time, duration_ms, upstream, outcome]
            properties:
              waits: {$ref: "#/components/schemas/Waits"}
              time: {type: string, format: date-time}
              duration_ms: {type: number}
              upstream: {type: string}
              outcome: {type: string, description: "ok, cancelled, or the failure's type."}
              status: {type: integer, description: The HTTP status of a failure.}
              cause: {type: string}
        waits: {$ref: "#/components/schemas/Waits"}
    Waits:
      type: array
      description: The waits before an attempt. On the call itself, those that no attempt followed.
      items:
        type: object
        required: [why, duration_ms]
        properties:
          why: {type: string, enum: [backoff, retry_after, breaker, paced, queued]}
          duration_ms: {type: number}
    Upstream:
      type: object
      required: [name, kind, tools, health, failing_tools, failure_share, max_concurrency, breaker, blocks, tool_concurrency, running, waiting, retry_tokens, paced_tools]
      properties:
        name: {type: string}
        kind: {type: string, enum: [http, mcp]}
        tools: {type: integer}
        health: {type: string, enum: [down, failing, unsteady, unproven, recovered, ok, unknown], description: The upstream's health in one word.}
        failure_share: {type: number, description: "From 0 to 1: of the last five minutes' attempts and refusals by the breaker, those that failed. invalid_request is no failure of the upstream."}
        failing_since: {type: string, format: date-time, description: The first failure since the last success of any tool.}
        failing_tools:
          type: array
          description: The tools that have had no success since a failure, the earliest first. The other fields are those of the last failure.
          items:
            type: object
            required: [tool, since, failures, time, type, cause]
            properties:
              tool: {type: string}
              since: {type: string, format: date-time}
              failures: {type: integer, description: Failed attempts since then.}
              time: {type: string, format: date-time}
              type: {type: string}
              status: {type: integer}
              cause: {type: string}
        restarts:
          type: object
          description: An MCP server's children that have died or been replaced. The other fields are those of the last one.
          required: [count, last, reason, output]
          properties:
            count: {type: integer}
            last: {type: string, format: date-time}
            reason: {type: string}
            output: {type: array, items: {type: string}, description: "Its last lines of error output, masked."}
        last_success: {type: string, format: date-time}
        recovered_at: {type: string, format: date-time, description: When a failing tool last succeeded again.}
        inconclusive:
          type: object
          description: The attempts since the last success that were rejected as the model's mistake, or that their callers gave up on.
          required: [attempts, since, cause]
          properties:
            attempts: {type: integer}
            since: {type: string, format: date-time}
            cause: {type: string, description: That of the last one.}
        last_error:
          type: object
          required: [time, tool, type, cause]
          properties:
            time: {type: string, format: date-time}
            tool: {type: string}
            type: {type: string}
            status: {type: integer}
            cause: {type: string}
        max_concurrency: {type: integer}
        breaker:
          type: object
          required: [state, failures, failure_threshold, reset_timeout]
          properties:
            state: {type: string, enum: [closed, half_open, open]}
            failures: {type: integer, description: Failures in a row while closed.}
            failure_threshold: {type: integer, description: "The count in force. Unless the config sets it, it rises for an upstream that often fails and recovers."}
            reset_timeout: {type: number, description: The seconds between probes.}
            since: {type: string, format: date-time, description: "While open, when it opened."}
            probe_in: {type: number, description: "While open, the seconds until a call may probe."}
        blocks:
          type: array
          description: The open circuits that stop only one tool.
          items:
            type: object
            required: [tool, since, probe_in]
            properties:
              tool: {type: string}
              since: {type: string, format: date-time}
              probe_in: {type: number, description: The seconds until a call may probe.}
        tool_concurrency:
          type: object
          description: By overloaded tool, how many calls of the sessions that have timed out may run at once.
          additionalProperties: {type: integer}
        problem: {type: string, description: Why an MCP upstream is not connected.}
        running: {type: integer, description: Attempts in flight.}
        waiting: {type: integer, description: "Calls that a line, a limit or an open circuit holds back."}
        retry_tokens: {type: number, description: What is left of the retry budget.}
        paced_tools: {type: array, description: The tools with throttled calls that wait in line., items: {type: string}}
        token_fetches: {type: integer, description: How often an OAuth2 token was asked for.}
