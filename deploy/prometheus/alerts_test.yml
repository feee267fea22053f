rule_files: [alerts.yml]
evaluation_interval: 30s

tests:
  - name: a proxy that is down for over a minute
    interval: 1m
    input_series:
      - {series: 'up{job="toolproxy",instance="a"}', values: 1 1 0 0 0}
      - {series: 'up{job="toolproxy",instance="b"}', values: 1 1 1 1 1}
    alert_rule_test:
      - {eval_time: 2m, alertname: ToolproxyDown}
      - eval_time: 4m
        alertname: ToolproxyDown
        exp_alerts:
          - exp_labels: {severity: critical, job: toolproxy, instance: a}
            exp_annotations: &down {summary: "Prometheus cannot scrape the proxy. It is down, or refuses the key."}

  - name: no proxy to scrape
    interval: 1m
    input_series: []
    alert_rule_test:
      - eval_time: 2m
        alertname: ToolproxyDown
        exp_alerts:
          - exp_labels: {severity: critical, job: toolproxy}
            exp_annotations: *down

  - name: a breaker that opens, is idle for a moment, and closes; one left idle
    interval: 30s
    input_series:
      - {series: 'toolproxy_breaker_state{upstream="api"}', values: 0 2 2 1 2 0 0 0 0}
      - {series: 'toolproxy_breaker_state{upstream="idle"}', values: 1x8}
    alert_rule_test:
      - {eval_time: 0s, alertname: ToolproxyBreakerOpen}
      - eval_time: 90s
        alertname: ToolproxyBreakerOpen
        exp_alerts:
          - exp_labels: {severity: warning, upstream: api}
            exp_annotations: {summary: "The breaker of api is open, so its tools are not being called."}
      - {eval_time: 4m, alertname: ToolproxyBreakerOpen}

  - name: a failing tool; a misused one; one that is rarely called
    interval: 1m
    input_series:
      - {series: 'toolproxy_calls_total{tool="search",outcome="ok"}', values: 0+75x15}
      - {series: 'toolproxy_calls_total{tool="search",outcome="server"}', values: 0+25x15}
      - {series: 'toolproxy_calls_total{tool="misused",outcome="invalid_request"}', values: 0+100x15}
      - {series: 'toolproxy_calls_total{tool="dead_token",outcome="auth"}', values: 0+100x15}
      - {series: 'toolproxy_calls_total{tool="rare",outcome="server"}', values: 0+1x15}
    alert_rule_test:
      - {eval_time: 4m, alertname: ToolproxyToolFailing}
      - eval_time: 10m
        alertname: ToolproxyToolFailing
        exp_alerts:
          - exp_labels: {severity: warning, tool: search}
            exp_annotations: {summary: "25% of the calls to search fail, after retries."}

  - name: a first auth failure, and a later one; one user's dead token
    interval: 1m
    input_series:
      - {series: 'toolproxy_attempts_total{upstream="api",outcome="auth"}', values: _ _ 1x20 2x5}
      - {series: 'toolproxy_attempts_total{upstream="api",outcome="server"}', values: 0+1x28}
      - {series: 'toolproxy_upstream_per_user{upstream="api"}', values: 0x28}
      - {series: 'toolproxy_attempts_total{upstream="forge",outcome="auth"}', values: 0+1x28}
      - {series: 'toolproxy_upstream_per_user{upstream="forge"}', values: 1x28}
    alert_rule_test:
      - {eval_time: 1m, alertname: ToolproxyUpstreamRefusesKey}
      - eval_time: 3m
        alertname: ToolproxyUpstreamRefusesKey
        exp_alerts: &refused
          - exp_labels: {severity: warning, upstream: api, outcome: auth}
            exp_annotations: {summary: "api answers with auth failures, which need a person to fix the key or the plan."}
      - {eval_time: 20m, alertname: ToolproxyUpstreamRefusesKey}
      - {eval_time: 25m, alertname: ToolproxyUpstreamRefusesKey, exp_alerts: *refused}

  - name: lasting strain on one upstream, and a burst on another
    interval: 1m
    input_series:
      - {series: 'toolproxy_retry_budget_exhausted_total{upstream="api"}', values: 0+5x10}
      - {series: 'toolproxy_retry_budget_exhausted_total{upstream="burst"}', values: 0x6 50x3}
      - {series: 'toolproxy_throttled_total{upstream="api",reason="too_late"}', values: 0+5x10}
      - {series: 'toolproxy_throttled_total{upstream="burst",reason="queued"}', values: 0+5x10}
      - {series: 'toolproxy_repairs_total{tool="bash",state="aborted"}', values: 0+2x10}
      - {series: 'toolproxy_repairs_total{tool="search",state="retry"}', values: 0+20x10}
    alert_rule_test:
      - eval_time: 8m
        alertname: ToolproxyRetryBudgetSpent
        exp_alerts:
          - exp_labels: {severity: warning, upstream: api}
            exp_annotations: {summary: api fails more often than its retry budget covers.}
      - eval_time: 8m
        alertname: ToolproxyCallsRefused
        exp_alerts:
          - exp_labels: {severity: warning, upstream: api}
            exp_annotations: {summary: More calls come for api than its limits let through in time.}
      - {eval_time: 2m, alertname: ToolproxyAgentsLooping}
      - eval_time: 8m
        alertname: ToolproxyAgentsLooping
        exp_alerts:
          - exp_labels: {severity: info, tool: bash}
            exp_annotations: {summary: Models keep repeating failing calls to bash.}

  - name: a store, an MCP server and a config that stay broken
    interval: 1m
    input_series:
      - {series: 'toolproxy_store_up{instance="a"}', values: 1 0x4}
      - {series: 'toolproxy_upstream_connected{upstream="files"}', values: 1 0x4}
      - {series: 'toolproxy_config_last_reload_successful{instance="a"}', values: 1 0x4}
    alert_rule_test:
      - {eval_time: 1m, alertname: ToolproxyStoreDown}
      - {eval_time: 1m, alertname: ToolproxyUpstreamDisconnected}
      - {eval_time: 1m, alertname: ToolproxyReloadRefused}
      - eval_time: 4m
        alertname: ToolproxyStoreDown
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a cannot use the store, so keyed writes fail."}
      - eval_time: 4m
        alertname: ToolproxyUpstreamDisconnected
        exp_alerts:
          - exp_labels: {severity: warning, upstream: files}
            exp_annotations: {summary: The MCP server files is not connected. /debug says why.}
      - eval_time: 4m
        alertname: ToolproxyReloadRefused
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a refused its config file, and may not start again with it. /debug says why."}

  - name: a tool's circuit that stays open; one that closes soon
    interval: 1m
    input_series:
      - {series: 'toolproxy_breaker_blocks{upstream="api"}', values: 1x8}
      - {series: 'toolproxy_breaker_blocks{upstream="brief"}', values: 1 1 1 0x5}
    alert_rule_test:
      - {eval_time: 2m, alertname: ToolproxyCallsBlocked}
      - eval_time: 7m
        alertname: ToolproxyCallsBlocked
        exp_alerts:
          - exp_labels: {severity: warning, upstream: api}
            exp_annotations: {summary: "A tool of api keeps failing, so its circuit is open. /debug names it."}

  - name: an upstream that keeps failing; one that failed and is no longer called
    interval: 1m
    input_series:
      - {series: 'toolproxy_upstream_failing_seconds{upstream="api"}', values: 0+60x10}
      - {series: 'toolproxy_attempts_total{upstream="api",outcome="auth"}', values: 1+5x10}
      - {series: 'toolproxy_upstream_failing_seconds{upstream="idle"}', values: 300x10}
      - {series: 'toolproxy_attempts_total{upstream="idle",outcome="server"}', values: 9x10}
    alert_rule_test:
      - {eval_time: 1m, alertname: ToolproxyUpstreamFailing}
      - eval_time: 7m
        alertname: ToolproxyUpstreamFailing
        exp_alerts:
          - exp_labels: {severity: warning, upstream: api}
            exp_annotations: {summary: "api has had no success for 7m 0s. /debug has its last error."}

  - name: lasting overload; a replica that cannot share, and one whose store is down
    interval: 1m
    input_series:
      - {series: 'toolproxy_overloaded_tools{upstream="api"}', values: 2x8}
      - {series: 'toolproxy_fleet_sharing{instance="a"}', values: 0x8}
      - {series: 'toolproxy_store_up{instance="a"}', values: 1x8}
      - {series: 'toolproxy_fleet_sharing{instance="b"}', values: 0x8}
      - {series: 'toolproxy_store_up{instance="b"}', values: 0x8}
    alert_rule_test:
      - {eval_time: 2m, alertname: ToolproxyUpstreamOverloaded}
      - {eval_time: 2m, alertname: ToolproxyFleetNotSharing}
      - eval_time: 7m
        alertname: ToolproxyUpstreamOverloaded
        exp_alerts:
          - exp_labels: {severity: warning, upstream: api}
            exp_annotations: {summary: "api times out under load, so calls that timed out wait in line."}
      - eval_time: 7m
        alertname: ToolproxyFleetNotSharing
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a reaches Redis but cannot share its shared_rate_limit. Check its ACL user."}

  - name: a server that keeps dying; one that died once
    interval: 1m
    input_series:
      - {series: 'toolproxy_upstream_restarts_total{upstream="files"}', values: 0+1x10}
      - {series: 'toolproxy_upstream_restarts_total{upstream="once"}', values: 0 1x9}
    alert_rule_test:
      - eval_time: 10m
        alertname: ToolproxyUpstreamRestarting
        exp_alerts:
          - exp_labels: {severity: warning, upstream: files}
            exp_annotations: {summary: The MCP server files keeps dying. /debug has its last output.}
