"""Runs the kiln command from a test."""

import json
import subprocess
from typing import Any


def kiln(*arguments: object, statuses: tuple[int, ...] = (0,)) -> Any:
    done = subprocess.run(["cli/kiln", *map(str, arguments), "--json"], capture_output=True, text=True)
    assert done.returncode in statuses, done.stderr or done.stdout
    return json.loads(done.stdout)
