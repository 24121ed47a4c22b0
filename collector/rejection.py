"""Why a whole request fails, and how each transport says so. Only UNAVAILABLE is worth a retry."""

from enum import Enum

from google.rpc import code_pb2, error_details_pb2, status_pb2

# Exporters give up after 10 s in all.
RETRY_SECONDS = 1


class Cause(Enum):
    """Why a request is rejected.

    Each is an HTTP status and a gRPC code. Overload is 503, because Python's exporter drops a 429.
    """

    INVALID = (400, code_pb2.INVALID_ARGUMENT)
    UNAUTHENTICATED = (401, code_pb2.UNAUTHENTICATED)
    FORBIDDEN = (403, code_pb2.PERMISSION_DENIED)
    NOT_FOUND = (404, code_pb2.NOT_FOUND)
    WRONG_METHOD = (405, code_pb2.UNIMPLEMENTED)
    TOO_LARGE = (413, code_pb2.RESOURCE_EXHAUSTED)
    UNSUPPORTED = (415, code_pb2.INVALID_ARGUMENT)
    UNAVAILABLE = (503, code_pb2.UNAVAILABLE)


class Rejection(Exception):
    def __init__(self, cause: Cause, message: str) -> None:
        self.cause, self.message = cause, message[:1000]
        self.http_status, self.grpc_code = cause.value

    def retry_info(self) -> error_details_pb2.RetryInfo | None:
        if self.cause is not Cause.UNAVAILABLE:
            return None
        return error_details_pb2.RetryInfo(retry_delay={"seconds": RETRY_SECONDS})

    def status(self) -> status_pb2.Status:
        status = status_pb2.Status(code=self.grpc_code, message=self.message)
        if retry := self.retry_info():
            status.details.add().Pack(retry)
        if self.cause is Cause.INVALID:
            violation = {"field": "body", "description": self.message}
            status.details.add().Pack(error_details_pb2.BadRequest(field_violations=[violation]))
        return status
