<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="kiln qualify shapes (smoke, not a release qualification)" tests="5" failures="0" errors="0">
    <testcase classname="shapes" name="accuracy_drop">
      <system-out>Accuracy drop: -0.0971% (-0.286 to 0.083%); limit ≤ 5%</system-out>
    </testcase>
    <testcase classname="shapes.vm" name="self_test">
      <system-out>Flash and self-test: passed; limit passes</system-out>
    </testcase>
    <testcase classname="shapes.vm" name="coverage">
      <system-out>Time soaked: 3 s; limit ≥ 2.97 s</system-out>
    </testcase>
    <testcase classname="shapes.vm" name="output_mismatches">
      <system-out>Wrong outputs: 0 of 2425 frames; limit 0</system-out>
    </testcase>
    <testcase classname="shapes.vm" name="crashes">
      <system-out>Crashes and hangs: 0; limit 0</system-out>
    </testcase>
  </testsuite>
</testsuites>
