"""What the vendors' simulators have in common."""

import json

from tests.support.servers import Answer


class Refused(Exception):
    """With the status to answer."""


def as_json(value, status=200, **headers):
    return Answer(json.dumps(value), status, {"Content-Type": "application/json", **headers})
