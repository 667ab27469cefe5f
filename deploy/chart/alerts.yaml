# A Prometheus rule file. The chart wraps it in a PrometheusRule when monitoring.alerts is set.
groups:
  - name: motley
    rules:
      # A standby replica lists rarely, so only the one that Cluster Autoscaler calls is judged.
      - record: instance:motley_active
        expr: time() - motley_last_refresh_timestamp_seconds < 300 and on (instance) motley_in_charge == 1
      - alert: MotleyNotCalled
        expr: absent(instance:motley_active)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Cluster Autoscaler is calling Motley, so nothing scales.
          description: Read the logs of both containers in the leading pod.
      - alert: MotleyPluginDown
        expr: motley_plugin_up == 0 and on (instance) instance:motley_active
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Plugin {{ $labels.plugin }} is down.
          description: Run `motley status` for the cause.
      - alert: MotleyRevisionRejected
        expr: motley_plugin_rejected == 1 and on (instance) instance:motley_active
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The newest revision of plugin {{ $labels.plugin }} was rejected.
          description: The last good revision serves, if its files can still be had. Run `motley status` for the cause.
      - alert: MotleyGroupFrozen
        expr: motley_group_frozen == 1 and on (instance) instance:motley_active
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Group {{ $labels.group }} can neither grow nor shrink.
          description: Run `motley status` for the cause.
      - alert: MotleyMachinesKept
        expr: motley_group_kept_machines > 0 and on (instance) instance:motley_active
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Group {{ $labels.group }} has {{ $value }} machines without Nodes that Motley will not delete.
          description: Run `motley status` for the cause, and the command that releases them.
      - alert: MotleyMachinesMissing
        expr: motley_group_missing_machines > 0 and on (instance) instance:motley_active
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The listing of group {{ $labels.group }} lacks {{ $value }} machines whose Nodes are Ready.
          description: Run `motley status` for the machines.
      - alert: MotleyLedgerDown
        expr: motley_ledger_up == 0 and on (instance) instance:motley_active
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Motley cannot keep its ledger, so a restart would make it forget its orders.
          description: Run `motley status` for the cause.
      - alert: MotleyNodesQuarantined
        expr: motley_nodes{state="quarantined"} > 0 and on (instance) instance:motley_active
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A plugin fails on {{ $value }} nodes, which will not be scaled down.
          description: Run `motley route` for the nodes and the cause.
      - alert: MotleyCertificateExpiring
        expr: (motley_tls_certificate_expiry_timestamp_seconds > 0) - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: Motley's TLS certificate expires within 14 days.
          description: Renew it, and restart Cluster Autoscaler if its own files change.
