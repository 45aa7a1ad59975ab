<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="kiln qualify shapes (smoke, not a release qualification)" tests="9" failures="0" errors="4">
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
    <testcase classname="shapes" name="baseline_accuracy">
      <error type="INCONCLUSIVE" message="The baseline was scored on other pictures or labels; qualify both on one set."/>
      <system-out>Accuracy lost since the baseline: not measured; limit ≤ 2%</system-out>
    </testcase>
    <testcase classname="shapes.vm" name="baseline_median">
      <error type="INCONCLUSIVE" message="The baseline has no 1000 frames from a board of this kind, with the same threads, pace and companions."/>
      <system-out>Rise in median latency since the baseline: not measured; limit ≤ 5%</system-out>
    </testcase>
    <testcase classname="shapes.vm" name="baseline_p99">
      <error type="INCONCLUSIVE" message="The baseline has no 1000 frames from a board of this kind, with the same threads, pace and companions."/>
      <system-out>Rise in p99 since the baseline: not measured; limit ≤ 10%</system-out>
    </testcase>
    <testcase classname="shapes.vm" name="baseline_memory">
      <error type="INCONCLUSIVE" message="The baseline has no 1000 frames from a board of this kind, with the same threads, pace and companions."/>
      <system-out>Rise in memory since the baseline: not measured; limit ≤ 10%</system-out>
    </testcase>
  </testsuite>
</testsuites>
