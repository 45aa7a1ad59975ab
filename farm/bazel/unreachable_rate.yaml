max_accuracy_drop_percent: 40
min_fps: 1000000
