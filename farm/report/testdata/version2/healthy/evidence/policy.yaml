# Only the gates that a short run can decide.
version: 1
name: smoke
max_accuracy_drop_percent: 5
