#!/usr/bin/env bash
# Usage: dependency_test.sh FILE none|some, where FILE lists the labels that a query found.
found=none
[[ -s $1 ]] && found=some
[[ $found == "$2" ]] && exit
echo "Expected $2, and found:"
cat "$1"
echo "To see why: tools/bazel query 'somepath(TARGET, LABEL)'"
exit 1
