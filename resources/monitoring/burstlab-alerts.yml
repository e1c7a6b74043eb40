# Prometheus alert rules for burstlab's results/metrics.prom. List this file under `rule_files`.
# The metrics change only with an analysis, which has ruled out chance already, so few rules wait.
groups:
  - name: burstlab
    rules:
      - alert: BurstlabFails
        expr: burstlab_outage{problem="fails"}
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.system }}: {{ $labels.kind }} {{ $labels.name }} fails"
          description: "`burstlab status` on the study {{ $labels.study }} gives the evidence."

      - alert: BurstlabFileSystemSlow
        expr: >-
          burstlab_outage_bandwidth_ratio{kind="filesystem"}
          and ignoring (problem) burstlab_outage{problem="slow now"}
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.system }} is at {{ $value | humanizePercentage }} of its usual speed
          description: >-
            Other users' load can be the cause. `burstlab triage` on the study {{ $labels.study }}
            looks for a slow part.

      # The alert for a whole file system stands for those of its probes.
      - alert: BurstlabSlowNow
        expr: >-
          burstlab_outage_bandwidth_ratio{kind!="filesystem"}
          and ignoring (problem) burstlab_outage{problem="slow now"}
          unless on (study, campaign, system, kind)
          label_replace(burstlab_outage{kind="filesystem"}, "kind", "probe", "", "")
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.system }}: {{ $labels.kind }} {{ $labels.name }} is at
            {{ $value | humanizePercentage }} of its usual speed
          description: >-
            Other users' load can be the cause. `burstlab status` on the study {{ $labels.study }}
            gives the evidence.

      # Not for leads, which are often only busy targets, nor for what has an outage's alert.
      - alert: BurstlabSuspect
        expr: burstlab_suspect_needs_action == 1 unless ignoring (problem) burstlab_outage
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.system }}: {{ $labels.kind }} {{ $labels.name }}: {{ $labels.problem }}"
          description: >-
            Chance and other users are ruled out. The report of the study {{ $labels.study }} has
            the evidence and the next step.

      # A shift's date moves as data arrives, and must not make a new alert each time.
      - alert: BurstlabRegression
        expr: min without (start) (burstlab_regression_bandwidth_ratio)
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.system }}: probe {{ $labels.probe }} has fallen to
            {{ $value | humanizePercentage }} of its earlier speed
          description: >-
            The report of the study {{ $labels.study }} says when, and what else changed then.

      # A probe that is no longer measured keeps its last fullness.
      - alert: BurstlabTargetFull
        expr: >-
          max without (probe) (
            burstlab_probe_fullness_ratio and time() - burstlab_probe_timestamp_seconds < 2 * 86400
          ) > 0.9
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.system }}: the fullest target is {{ $value | humanizePercentage }} full
          description: "`lfs df` names it."

      # No result is expected on days that a note leaves out.
      - alert: BurstlabStale
        expr: >-
          time() - max without (probe) (burstlab_probe_timestamp_seconds) > 2 * 86400
          unless on (study, campaign, system) (
            burstlab_left_out_start_timestamp_seconds <= time()
            and burstlab_left_out_end_timestamp_seconds > time() - 2 * 86400
          )
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.system }}: no probe has had a result for {{ $value | humanizeDuration }}"
          description: >-
            Until one has, silence is no all-clear. Check what runs `burstlab run` on the study
            {{ $labels.study }}.

      - alert: BurstlabMetricsMissing
        expr: >-
          max by (study) (max_over_time(burstlab_study_info[7d]))
          unless on (study) burstlab_study_info
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "The metrics of the study {{ $labels.study }} are gone"
          description: >-
            Check that node_exporter can still read its results/metrics.prom. This alert ends by
            itself after a week.
