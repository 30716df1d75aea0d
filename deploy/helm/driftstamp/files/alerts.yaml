groups:
  - name: driftstamp
    rules:
      - alert: DriftstampDown
        expr: absent(driftstamp_history_queue_length)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No replica answers: edits go unrecorded, and block mode refuses them."}
      - alert: DriftstampErrors
        expr: sum by (kind) (increase(driftstamp_errors_total{kind!~"bad_review|archive.*"}[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: "driftstamp had {{ $labels.kind }} errors. Its log has the cause."}
      - alert: DriftstampSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(driftstamp_review_seconds_bucket[10m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Reviews are nearing the two-second timeout."}
      - alert: DriftstampHistoryBacklog
        expr: max(driftstamp_history_queue_length) > 1000
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "History entries are waiting to be stored."}
      - alert: DriftstampArchiveBacklog
        expr: min(driftstamp_archive_backlog) and min(driftstamp_archive_stalled_seconds) > 900
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} entries wait for the archive, and none was copied in 15 minutes. The server's log has the cause."}
      - alert: DriftstampArchiveLoss
        expr: sum(increase(driftstamp_errors_total{kind="archive_lost"}[1h])) > 0
        labels: {severity: critical}
        annotations: {summary: "Entries were dropped from the cluster before the archive had them."}
      - alert: DriftstampCacheStale
        expr: max by (cache) (driftstamp_cache_age_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.cache }} cache is out of date."}
      - alert: DriftstampCertificateExpiring
        expr: min(driftstamp_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The serving certificate expires within a week."}
      # Each replica reports all drift, so these take one replica's figure.
      - alert: DriftstampOldDrift
        expr: time() - min by (app, namespace) (driftstamp_drift_since_timestamp_seconds) > 86400
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.app }} has had a manual edit in {{ $labels.namespace }} for over a day."}
      - alert: DriftstampHotfixKeptTooLong
        expr: time() - min by (app, namespace) (driftstamp_kept_since_timestamp_seconds) > 3 * 86400
        labels: {severity: warning}
        annotations: {summary: "A hotfix to {{ $labels.app }} has been kept for over three days. Export it to Git."}
