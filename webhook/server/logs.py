"""One JSON object a line, from our code and from libraries alike."""

import logging
import sys
import traceback

import orjson
import structlog


def configure(level: str, cluster: str) -> None:
    everywhere = {"cluster": cluster} if cluster else {}
    structlog.configure(
        processors=[
            lambda _logger, _method, event: {**event, **everywhere},
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso", key="time"),
            structlog.processors.JSONRenderer(orjson.dumps),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.BytesLoggerFactory(sys.stderr.buffer),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_Forward()], force=True)


def origin(error: BaseException) -> dict[str, object]:
    """Return an exception's type and place. Its text is left out, since it can quote a Secret."""
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    return {"error": type(error).__name__, "at": [f"{frame.name}:{frame.lineno}" for frame in frames]}


class _Forward(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        facts = getattr(record, "facts", {}) | (origin(error) if error else {})
        structlog.get_logger().warning(record.getMessage(), logger=record.name, **facts)
