# The release gates that one night can decide.
name: nightly
min_duration: 8h
max_accuracy_drop_percent: 2
max_score_spread_percent: 0.1
max_jitter_ms: 5
max_jitter_percent: 20
max_deadline_miss_percent: 0.1
max_drift_percent: 5
max_temperature_c: 85
max_throttled_percent: 1
max_memory_growth_mib_per_hour: 2
