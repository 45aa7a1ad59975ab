<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="kiln qualify {{ model.name }} ({{ policy.name }}{% if not policy.release %}, not a release qualification{% endif %}{% if simulated %}, simulated{% endif %})" tests="{{ length(gates) }}" failures="{{ failures }}" errors="{{ undecided }}">
## for gate in gates
    <testcase classname="{{ model.name }}{% if gate.board != "" %}.{{ gate.board }}{% endif %}" name="{{ gate.id }}">
## if gate.verdict == "FAIL"
      <failure type="FAIL" message="{{ gate.cause }}"/>
## else if gate.verdict == "INCONCLUSIVE"
      <error type="INCONCLUSIVE" message="{{ gate.cause }}"/>
## endif
      <system-out>{{ gate.title }}: {{ gate.value_text }}; limit {{ gate.limit_text }}</system-out>
    </testcase>
## endfor
  </testsuite>
</testsuites>
