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
      - alert: MotleyNoGroups
        expr: motley_no_groups == 1 and on (instance) instance:motley_active
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Groups are configured and Motley has none, so nothing scales.
          description: Run `motley status` for the cause.
      - alert: MotleyNoGroupCanGrow
        expr: >-
          count by (job, instance) (motley_group_cannot_grow{reason!~"paused|cost"} == 1) == count by (job, instance) (motley_group_cannot_grow)
          and on (instance) instance:motley_active
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: None of Motley's groups can grow.
          description: Run `motley status` for each group's cause.
      # The other reasons have alerts of their own.
      - alert: MotleyGroupCannotGrow
        expr: motley_group_cannot_grow{reason!~"frozen|paused|cost"} == 1 and on (instance) instance:motley_active
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Group {{ $labels.group }} cannot grow ({{ $labels.reason }}).
          description: Run `motley status` for the cause.
      # This covers what has no alert of its own, such as a halt of Cluster Autoscaler.
      - alert: MotleyStatusHasErrors
        expr: motley_problems{severity="error"} > 0 and on (instance) instance:motley_active
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Motley's status has errors, so some scaling is stopped.
          description: Run `motley status` for the cause.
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
      - alert: MotleyCostCapReached
        expr: count by (job, instance) (motley_group_cannot_grow{reason="cost"} == 1) and on (instance) instance:motley_active
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The cap on the hourly cost keeps {{ $value }} groups from growing.
          description: Run `motley cost`, and raise --max-hourly-cost if the machines are wanted.
      - alert: MotleyPausedForLong
        expr: count by (job, instance) (max by (job, instance, group) (motley_group_paused) == 1) and on (instance) instance:motley_active
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: Scaling of {{ $value }} groups has been paused for four hours.
          description: Run `motley status` for the reason, and `motley resume` if the pause was forgotten.
      - alert: MotleyReplacementFailed
        expr: motley_replacements{step="failed"} > 0 and on (instance) instance:motley_active
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The replacement of {{ $value }} nodes has failed.
          description: Run `motley status` for the cause.
      - alert: MotleyMachinesOutdated
        expr: motley_group_outdated_machines > 0 and on (instance) instance:motley_active
        for: 1d
        labels: {severity: info}
        annotations:
          summary: Group {{ $labels.group }} has {{ $value }} machines with an old type, image or user data.
          description: Run `motley route` for the nodes, and `motley replace --outdated {{ $labels.group }}` to renew them.
      - alert: MotleyCertificateExpiring
        expr: (motley_tls_certificate_expiry_timestamp_seconds > 0) - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: Motley's TLS certificate expires within 14 days.
          description: Renew it, and restart Cluster Autoscaler if its own files change.
