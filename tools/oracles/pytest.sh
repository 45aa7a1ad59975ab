#!/usr/bin/env bash
exec "${KILN_PYTHON:?run this test through tools/test_corpus}" -B -m pytest -p no:cacheprovider \
  --basetemp="$TEST_TMPDIR/pytest" --junitxml="$XML_OUTPUT_FILE" -k "${TESTBRIDGE_TEST_ONLY:-}" "$@"
