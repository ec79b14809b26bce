# Alerts for emberfs. They expect the scrape job to be named "emberfs".
groups:
  - name: emberfs
    rules:
      - alert: EmberfsDown
        expr: up{job="emberfs"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes. Run emberfs stats on that node."

      - alert: EmberfsSourceDown
        expr: emberfs_source_state{state="down"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its source. Check the shared filesystem."

      # A failed disk is probed, and may pass for a moment. A suspended cache reports every disk
      # as failed, and has its own alert.
      - alert: EmberfsDiskFailed
        expr: >-
          avg_over_time(emberfs_disk_state{state="failed"}[5m]) > 0.5
          unless on (job, instance) max_over_time(emberfs_cache_suspended[5m]) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Cache disk {{ $labels.disk }} of {{ $labels.instance }} has failed. Check the device."

      # A dataset's first epoch also evicts and misses, hence the long wait.
      - alert: EmberfsThrashing
        expr: >-
          rate(emberfs_evicted_bytes_total[15m]) > 1048576
          and rate(emberfs_evicted_bytes_total[15m]) > 0.5 * rate(emberfs_source_read_bytes_total[15m])
          and rate(emberfs_miss_bytes_total[15m])
          > rate(emberfs_hit_bytes_total[15m]) + rate(emberfs_passthrough_bytes_total[15m])
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps replacing its data and mostly misses. Pin or bypass a dataset."

      - alert: EmberfsWorkerRestarts
        expr: increase(emberfs_worker_restarts_total[1h]) > 2.5
        labels: {severity: warning}
        annotations:
          summary: "The worker of {{ $labels.instance }} keeps dying. Read the daemon's log."

      - alert: EmberfsCacheSuspended
        expr: max_over_time(emberfs_cache_suspended[5m]) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs without its cache after crashes. Read the daemon's log."

      - alert: EmberfsPolicyDamaged
        expr: emberfs_policy_damaged > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has lost its rules and pins. Import the rules again."
