# Test with: promtool test rules alerts_test.yml
groups:
  - name: toolproxy
    rules:
      - alert: ToolproxyDown
        expr: up{job="toolproxy"} == 0 or absent(up{job="toolproxy"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot scrape the proxy. It is down, or refuses the key.

      # Looking back keeps the alert on between the calls of a quiet upstream.
      - alert: ToolproxyBreakerOpen
        expr: max by (upstream) (max_over_time(toolproxy_breaker_state[1m])) == 2
        labels: {severity: warning}
        annotations:
          summary: The breaker of {{ $labels.upstream }} is open, so its tools are not being called.

      # Unlike the calls' outcomes, this shows a failure that a fallback hides.
      - alert: ToolproxyUpstreamFailing
        expr: max by (upstream) (toolproxy_upstream_failing_seconds) >= 120 and sum by (upstream) (increase(toolproxy_attempts_total[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.upstream }} has had no success for {{ $value | humanizeDuration }}. /debug has its last error."

      - alert: ToolproxyUpstreamOverloaded
        expr: max by (upstream) (toolproxy_overloaded_tools) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.upstream }} times out under load, so calls that timed out wait in line."

      - alert: ToolproxyCallsBlocked
        expr: max by (upstream) (toolproxy_breaker_blocks) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A tool of {{ $labels.upstream }} keeps failing, so its circuit is open. /debug names it.

      # A model's own mistakes, invalid_request and blocked, are no fault of the tool.
      # Nor is one user's dead token or spent quota; the next alert covers a shared one.
      - alert: ToolproxyToolFailing
        expr: |
          sum by (tool) (rate(toolproxy_calls_total{outcome!~"ok|pending|invalid_request|blocked|auth|quota"}[5m]))
            / sum by (tool) (rate(toolproxy_calls_total[5m])) > 0.1
          and sum by (tool) (increase(toolproxy_calls_total[5m])) >= 20
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.tool }} fail, after retries."

      # A series appears with its first failure, which increase() alone would miss.
      - alert: ToolproxyUpstreamRefusesKey
        expr: |
          sum by (upstream, outcome) (
            increase(toolproxy_attempts_total{outcome=~"auth|quota"}[10m]) > 0
            or (toolproxy_attempts_total{outcome=~"auth|quota"} > 0 unless toolproxy_attempts_total offset 10m)
          ) unless on (upstream) toolproxy_upstream_per_user == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.upstream }} answers with {{ $labels.outcome }} failures, which need a person to fix the key or the plan."

      - alert: ToolproxyUpstreamDisconnected
        expr: min by (upstream) (toolproxy_upstream_connected) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The MCP server {{ $labels.upstream }} is not connected. /debug says why.

      - alert: ToolproxyUpstreamRestarting
        expr: sum by (upstream) (increase(toolproxy_upstream_restarts_total[15m])) >= 3
        labels: {severity: warning}
        annotations:
          summary: The MCP server {{ $labels.upstream }} keeps dying. /debug has its last output.

      - alert: ToolproxyRetryBudgetSpent
        expr: sum by (upstream) (rate(toolproxy_retry_budget_exhausted_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.upstream }} fails more often than its retry budget covers."

      - alert: ToolproxyCallsRefused
        expr: sum by (upstream) (rate(toolproxy_throttled_total{reason=~"queue_full|too_late"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More calls come for {{ $labels.upstream }} than its limits let through in time.

      - alert: ToolproxyAgentsLooping
        expr: sum by (tool) (increase(toolproxy_repairs_total{state="aborted"}[15m])) >= 10
        labels: {severity: info}
        annotations:
          summary: Models keep repeating failing calls to {{ $labels.tool }}.

      - alert: ToolproxyStoreDown
        expr: toolproxy_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use the store, so keyed writes fail."

      - alert: ToolproxyFleetNotSharing
        expr: toolproxy_fleet_sharing == 0 and on (job, instance) toolproxy_store_up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} reaches Redis but cannot share its shared_rate_limit. Check its ACL user."

      - alert: ToolproxyReloadRefused
        expr: toolproxy_config_last_reload_successful == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its config file, and may not start again with it. /debug says why."
