<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="kiln qualify shapes (custom)" tests="5" failures="0" errors="0">
    <testcase classname="shapes" name="accuracy_drop">
      <system-out>Accuracy drop: -0.223% (-0.858 to 0.295%); limit ≤ 40%</system-out>
    </testcase>
    <testcase classname="shapes.vm" name="self_test">
      <system-out>Flash and self-test: passed; limit passes</system-out>
    </testcase>
    <testcase classname="shapes.vm" name="coverage">
      <system-out>Time soaked: 1 s; limit ≥ 0.99 s</system-out>
    </testcase>
    <testcase classname="shapes.vm" name="output_mismatches">
      <system-out>Wrong outputs: 0 of 5822 frames; limit 0</system-out>
    </testcase>
    <testcase classname="shapes.vm" name="crashes">
      <system-out>Crashes and hangs: 0; limit 0</system-out>
    </testcase>
  </testsuite>
</testsuites>
