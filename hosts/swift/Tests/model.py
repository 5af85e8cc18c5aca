"""Serves the responses given as JSON in the first argument, prints its address, and ends with stdin."""

import json
import sys

from tests.support import steps
from tests.support.model import MockModel

model = MockModel()
for kind, *details in json.loads(sys.argv[1]):
    if kind == "holds":
        model.holds(steps.text(*details))
    else:
        getattr(model, kind)(*details)
print(model.url, flush=True)
sys.stdin.read()
