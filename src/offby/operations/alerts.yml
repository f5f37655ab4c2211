# Alert rules for offby. Name this file under `rule_files` in prometheus.yml.
# No rule adds up instances, so two services that both call a model `y_pred` are each judged.
groups:
  - name: offby
    rules:
      - alert: ModelDrifting
        expr: offby_drifting == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The error of {{ $labels.model }} is worse than in its reference"
          description: "The monitor's page, http://{{ $labels.instance }}/, says since when and where."

      - alert: ModelUnmeasured
        expr: offby_window_samples == 0 and offby_window_predictions >= 100
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "No prediction of {{ $labels.model }} in the window has a valid pair"
          description: "Its predictions are null or invalid, or their labels do not come."

      - alert: MonitorDown
        expr: up == 0 and on (job, instance) last_over_time(offby_monitor_info[7d])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The monitor at {{ $labels.instance }} does not answer"
          description: "Nothing is measured. The last lines of its log say why it stopped."

      # A pod that dies also leaves the list of targets, and its successor has another address.
      - alert: MonitorGone
        expr: >
          group by (job, monitor) (
            last_over_time(offby_monitor_info[1d]) unless on (job, instance) up == 0
          ) unless group by (job, monitor) (offby_monitor_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The monitor {{ $labels.monitor }} of {{ $labels.job }} is gone"
          description: "It is no longer among the targets. If that is intended, this ends in a day."

      - alert: NoMonitors
        expr: absent_over_time(offby_monitor_info[1h])
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus scrapes no offby monitor"
          description: "Check the scrape configuration, --metrics-port and --metrics-host."

      - alert: MonitorStuck
        expr: offby_problem{kind="stuck"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The monitor at {{ $labels.instance }} has stopped reading"
          description: "Restart it. It resumes from its last commit."

      - alert: SourceDown
        expr: offby_source_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The monitor cannot reach {{ $labels.source }}"
          description: "It keeps trying, and reads on from where it stopped."

      - alert: MonitorBlind
        expr: offby_problem{kind=~"refused|silence|labels"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The monitor at {{ $labels.instance }} gets no pairs ({{ $labels.kind }})"
          description: "Every message is refused, or no events or no labels come. Its page says since when."

      - alert: WindowStale
        expr: offby_window_stale == 1 unless on (job, instance) offby_problem == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The window of {{ $labels.model }} is older than the labels' delays explain"
          description: "The monitor is behind its sources, or events or labels have stopped."

      - alert: CommitsFailing
        expr: offby_problem{kind="commit"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The monitor at {{ $labels.instance }} cannot save its state"
          description: "Counting goes on. Look for a full disk before restarting it."

      - alert: MessagesLost
        expr: offby_problem{kind="lost"} == 1
        labels: {severity: warning}
        annotations:
          summary: "Messages were removed before the monitor at {{ $labels.instance }} read them"
          description: "offby_lost_messages_total names the source. Keep its messages for longer."

      # The second part covers evictions that came before the first scrape.
      - alert: PredictionsEvicted
        expr: >
          max without (kind) (
            increase(offby_join_evicted_total[1h]) > 0
            or ignoring (kind) offby_problem{kind="evicted"} == 1
          )
        labels: {severity: warning}
        annotations:
          summary: "The monitor at {{ $labels.instance }} drops predictions that wait for labels"
          description: "Its errors are those of a sample. In Python, resume it from a Checkpoint."

      - alert: LabelsMissing
        expr: rate(offby_join_expired_total[1h]) > 0.2 * rate(offby_join_matched_total[1h])
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Over a sixth of the predictions at {{ $labels.instance }} get no label"
          description: "They expire after --timeout. If the labels come later, the log names a longer one."

      - alert: NotificationsUndelivered
        expr: offby_notifications_unsent > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The monitor at {{ $labels.instance }} cannot deliver its notifications"
          description: "Its log names the service. They are kept, and tried again."
