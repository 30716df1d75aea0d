uid: driftstamp
title: driftstamp
schemaVersion: 39
time: {from: now-6h, to: now}
templating:
  list:
    - {name: source, label: Data source, type: datasource, query: prometheus}
panels:
  - title: Reviews by decision
    type: timeseries
    datasource: {uid: $source}
    gridPos: {x: 0, "y": 0, w: 12, h: 8}
    fieldConfig: {defaults: {unit: reqps}}
    targets:
      - expr: sum by (decision) (rate(driftstamp_reviews_total[$__rate_interval]))
        legendFormat: "{{decision}}"
  - title: Time to decide, p99
    type: timeseries
    datasource: {uid: $source}
    gridPos: {x: 12, "y": 0, w: 12, h: 8}
    fieldConfig: {defaults: {unit: s}}
    targets:
      - expr: histogram_quantile(0.99, sum by (le, endpoint) (rate(driftstamp_review_seconds_bucket[$__rate_interval])))
        legendFormat: "{{endpoint}}"
  - title: Errors
    type: timeseries
    datasource: {uid: $source}
    gridPos: {x: 0, "y": 8, w: 12, h: 8}
    fieldConfig: {defaults: {unit: short}}
    targets:
      - expr: sum by (kind) (increase(driftstamp_errors_total[$__rate_interval]))
        legendFormat: "{{kind}}"
  - title: History queue
    type: timeseries
    datasource: {uid: $source}
    gridPos: {x: 12, "y": 8, w: 12, h: 8}
    fieldConfig: {defaults: {unit: short}}
    targets:
      - expr: driftstamp_history_queue_length
        legendFormat: "{{pod}}"
  - title: Cache age
    type: timeseries
    datasource: {uid: $source}
    gridPos: {x: 0, "y": 16, w: 12, h: 8}
    fieldConfig: {defaults: {unit: s}}
    targets:
      - expr: max by (cache) (driftstamp_cache_age_seconds)
        legendFormat: "{{cache}}"
  - title: Certificate lifetime left
    type: timeseries
    datasource: {uid: $source}
    gridPos: {x: 12, "y": 16, w: 12, h: 8}
    fieldConfig: {defaults: {unit: s}}
    targets:
      - expr: driftstamp_certificate_expiry_timestamp_seconds - time()
        legendFormat: "{{pod}}"
  - title: Stored history
    type: timeseries
    datasource: {uid: $source}
    gridPos: {x: 0, "y": 24, w: 12, h: 8}
    fieldConfig: {defaults: {unit: bytes}}
    targets:
      - expr: max(driftstamp_history_bytes)
        legendFormat: stored
  - title: Fields edited by hand
    type: stat
    datasource: {uid: $source}
    gridPos: {x: 12, "y": 24, w: 12, h: 8}
    fieldConfig: {defaults: {unit: short}}
    targets:
      - expr: sum(max by (app, namespace) (driftstamp_drifted_fields)) or vector(0)
  - title: Drift by Application
    type: timeseries
    datasource: {uid: $source}
    gridPos: {x: 0, "y": 32, w: 12, h: 8}
    fieldConfig: {defaults: {unit: short}}
    targets:
      - expr: sum by (app) (max by (app, namespace) (driftstamp_drifted_fields))
        legendFormat: "{{app}}"
  - title: Oldest drift
    type: bargauge
    datasource: {uid: $source}
    gridPos: {x: 12, "y": 32, w: 12, h: 8}
    fieldConfig: {defaults: {unit: s}}
    targets:
      - expr: topk(10, time() - min by (app, namespace) (driftstamp_drift_since_timestamp_seconds))
        legendFormat: "{{app}} in {{namespace}}"
        instant: true
