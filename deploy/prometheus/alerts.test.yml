# Run with: promtool test rules alerts.test.yml
# In each test, only the instance "bad" may fire.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a silent endpoint fires, and a missed scrape does not
    interval: 1m
    input_series:
      - series: up{job="emberfs",instance="bad"}
        values: 1 0x10
      - series: up{job="emberfs",instance="blip"}
        values: 1x6 0 1x3
    alert_rule_test:
      - {alertname: EmberfsDown, eval_time: 4m}
      - alertname: EmberfsDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: emberfs, instance: bad, severity: critical}
            exp_annotations:
              summary: bad does not answer scrapes. Run emberfs stats on that node.

  - name: a source that stays down fires, and a slow one does not
    interval: 1m
    input_series:
      - series: emberfs_source_state{job="emberfs",instance="bad",state="down"}
        values: 0 1x5 0x5
      - series: emberfs_source_state{job="emberfs",instance="slow",state="slow"}
        values: 1x10
      - series: emberfs_source_state{job="emberfs",instance="slow",state="down"}
        values: 0x10
    alert_rule_test:
      - {alertname: EmberfsSourceDown, eval_time: 2m}
      - {alertname: EmberfsSourceDown, eval_time: 9m}
      - alertname: EmberfsSourceDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {job: emberfs, instance: bad, severity: critical, state: down}
            exp_annotations:
              summary: bad cannot reach its source. Check the shared filesystem.

  - name: a flapping disk fires, and a full or suspended one does not
    interval: 1m
    input_series:
      - series: emberfs_disk_state{job="emberfs",instance="bad",disk="/nvme0",state="failed"}
        values: 0x3 1 1 1 0 1 1 1 0 1 1 1
      - series: emberfs_disk_state{job="emberfs",instance="full",disk="/nvme0",state="full"}
        values: 1x15
      - series: emberfs_disk_state{job="emberfs",instance="suspended",disk="/nvme0",state="failed"}
        values: 1x15
      - series: emberfs_cache_suspended{job="emberfs",instance="suspended"}
        values: 1x15
    alert_rule_test:
      - {alertname: EmberfsDiskFailed, eval_time: 5m}
      - alertname: EmberfsDiskFailed
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: emberfs, instance: bad, severity: warning, disk: /nvme0, state: failed}
            exp_annotations:
              summary: Cache disk /nvme0 of bad has failed. Check the device.

  - name: lasting churn fires, and a stable share, mostly hits or a trickle do not
    interval: 1m
    input_series:
      - series: emberfs_evicted_bytes_total{job="emberfs",instance="bad"}
        values: 0+9e9x150
      - series: emberfs_source_read_bytes_total{job="emberfs",instance="bad"}
        values: 0+9e9x150
      - series: emberfs_miss_bytes_total{job="emberfs",instance="bad"}
        values: 0+9e9x150
      - series: emberfs_hit_bytes_total{job="emberfs",instance="bad"}
        values: 0+1e9x150
      - series: emberfs_passthrough_bytes_total{job="emberfs",instance="bad"}
        values: 0+0x150
      - series: emberfs_evicted_bytes_total{job="emberfs",instance="stable"}
        values: 0+2e8x150
      - series: emberfs_source_read_bytes_total{job="emberfs",instance="stable"}
        values: 0+9e9x150
      - series: emberfs_miss_bytes_total{job="emberfs",instance="stable"}
        values: 0+9e9x150
      - series: emberfs_hit_bytes_total{job="emberfs",instance="stable"}
        values: 0+1e9x150
      - series: emberfs_passthrough_bytes_total{job="emberfs",instance="stable"}
        values: 0+0x150
      - series: emberfs_evicted_bytes_total{job="emberfs",instance="hitting"}
        values: 0+9e9x150
      - series: emberfs_source_read_bytes_total{job="emberfs",instance="hitting"}
        values: 0+9e9x150
      - series: emberfs_miss_bytes_total{job="emberfs",instance="hitting"}
        values: 0+9e9x150
      - series: emberfs_hit_bytes_total{job="emberfs",instance="hitting"}
        values: 0+0x150
      - series: emberfs_passthrough_bytes_total{job="emberfs",instance="hitting"}
        values: 0+9e10x150
      - series: emberfs_evicted_bytes_total{job="emberfs",instance="trickle"}
        values: 0+1000x150
      - series: emberfs_source_read_bytes_total{job="emberfs",instance="trickle"}
        values: 0+1000x150
      - series: emberfs_miss_bytes_total{job="emberfs",instance="trickle"}
        values: 0+1000x150
      - series: emberfs_hit_bytes_total{job="emberfs",instance="trickle"}
        values: 0+0x150
      - series: emberfs_passthrough_bytes_total{job="emberfs",instance="trickle"}
        values: 0+0x150
    alert_rule_test:
      - {alertname: EmberfsThrashing, eval_time: 1h}
      - alertname: EmberfsThrashing
        eval_time: 140m
        exp_alerts:
          - exp_labels: {job: emberfs, instance: bad, severity: warning}
            exp_annotations:
              summary: bad keeps replacing its data and mostly misses. Pin or bypass a dataset.

  - name: three restarts in an hour fire, and two do not
    interval: 1m
    input_series:
      - series: emberfs_worker_restarts_total{job="emberfs",instance="bad"}
        values: 0x60 1x9 2x9 3x80
      - series: emberfs_worker_restarts_total{job="emberfs",instance="twice"}
        values: 0x60 1x9 2x90
    alert_rule_test:
      - {alertname: EmberfsWorkerRestarts, eval_time: 75m}
      - {alertname: EmberfsWorkerRestarts, eval_time: 150m}
      - alertname: EmberfsWorkerRestarts
        eval_time: 85m
        exp_alerts:
          - exp_labels: {job: emberfs, instance: bad, severity: warning}
            exp_annotations:
              summary: The worker of bad keeps dying. Read the daemon's log.

  - name: a suspended cache fires
    interval: 1m
    input_series:
      - series: emberfs_cache_suspended{job="emberfs",instance="bad"}
        values: 0 0 1 1 0x10
    alert_rule_test:
      - {alertname: EmberfsCacheSuspended, eval_time: 1m}
      - {alertname: EmberfsCacheSuspended, eval_time: 12m}
      - alertname: EmberfsCacheSuspended
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: emberfs, instance: bad, severity: warning}
            exp_annotations:
              summary: bad runs without its cache after crashes. Read the daemon's log.

  - name: a damaged policy database fires
    interval: 1m
    input_series:
      - series: emberfs_policy_damaged{job="emberfs",instance="bad"}
        values: 0 0 1 1
    alert_rule_test:
      - {alertname: EmberfsPolicyDamaged, eval_time: 1m}
      - alertname: EmberfsPolicyDamaged
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: emberfs, instance: bad, severity: warning}
            exp_annotations:
              summary: bad has lost its rules and pins. Import the rules again.
