"""Runs the named exports and writes the file targets, for EventBridge, its own queue and `sluice --env`."""

from typing import Any

import msgspec
from aws_lambda_powertools.utilities.typing import LambdaContext

from sluice.runtime.aws.control import ExportRequest
from sluice.runtime.aws.exporter import answer, consume
from sluice.runtime.aws.function import logger, reply, this_function


@logger.inject_lambda_context(clear_state=True)
def handler(event: dict[str, Any], context: LambdaContext) -> Any:
    if "Records" in event:
        return consume(this_function(), event)
    return reply(lambda: answer(this_function(), msgspec.convert(event, ExportRequest)))
