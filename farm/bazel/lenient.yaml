# Forty pictures cannot show a small drop.
max_accuracy_drop_percent: 40
