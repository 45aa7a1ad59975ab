# Sourced by run and nightly: runs steps, counts their tests, and reports. A step that cannot run is a failure.
# shellcheck shell=bash
set -uo pipefail
cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/.." || exit

log=$(mktemp)
trap 'rm -f "$log" "$log.background"; tools/bazel shutdown >/dev/null 2>&1' EXIT
passed=0
failed=0
failed_steps=()
# shellcheck disable=SC2034
test_flags=(--keep_going --test_summary=testcase --show_progress_rate_limit=60)
export KILN_CORPUS=${KILN_CORPUS:-$(dirname "$PWD")/shared/corpus}

# Usage: run_step COMMAND...
# It counts as its test cases if Bazel or pytest reports any, and otherwise as one.
run_step() {
  local start=$SECONDS status pass_count fail_count
  echo "=== $*"
  "$@" </dev/null 2>&1 | tee "$log"
  status=${PIPESTATUS[0]}
  read -r pass_count fail_count < <(sed -nE 's/^Test cases: finished with ([0-9]+) passing.* ([0-9]+) failing.*/\1 \2/p' "$log")
  [[ -n $pass_count ]] || pass_count=$(sed -nE 's/^(.* )?([0-9]+) passed.* in [0-9.]+s.*/\2/p' "$log" | tail -1)
  if ((status == 0)); then
    ((passed += ${pass_count:-1}))
  else
    ((passed += ${pass_count:-0}, failed += ${fail_count:-0} > 0 ? fail_count : 1))
    failed_steps+=("$*")
  fi
  echo "=== exit status $status after $((SECONDS - start)) s"
}

# Usage: start_background_step COMMAND...
# At most one runs at a time. finish_background_step reports it.
start_background_step() {
  background_command=$*
  "$@" </dev/null >"$log.background" 2>&1 &
  background_pid=$!
}

finish_background_step() {
  wait "$background_pid"
  background_status=$?
  run_step print_background_step "$background_command"
}

print_background_step() {
  cat "$log.background"
  return "$background_status"
}

# Usage: install_debian PACKAGE...
install_debian() {
  # dpkg also knows a package that was removed but not purged.
  (($(dpkg -s "$@" 2>/dev/null | grep -c '^Status: install ok installed') == $#)) ||
    { apt-get update -qq && apt-get install -qq --yes --no-install-recommends "$@"; } >/dev/null
}

report_results() {
  local command
  for command in "${failed_steps[@]}"; do echo "FAILED: $command"; done
  echo "=== $((SECONDS / 60)) min $((SECONDS % 60)) s in all"
  echo "$passed passed, $failed failed"
  ((failed == 0))
}
