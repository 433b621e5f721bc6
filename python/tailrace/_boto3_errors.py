"""A Table's errors, made so that the `except` clauses of a program written for boto3 catch them too."""

import functools
import threading
from typing import Any

from tailrace import errors

# What DynamoDB would have answered, where the library found the fault itself.
SERVICE_CODES: dict[type[errors.Error], str] = {
    errors.AccessDeniedError: "AccessDeniedException",
    errors.ConditionFailedError: "ConditionalCheckFailedException",
    errors.ConflictError: "TransactionConflictException",
    errors.InvalidArgumentError: "ValidationException",
    errors.LimitExceededError: "ValidationException",
    errors.NotFoundError: "ResourceNotFoundException",
    errors.ThrottledError: "ProvisionedThroughputExceededException",
}
SERVER_FAULT = "InternalServerError"

# A boto3 session is not safe for threads.
_making_a_client = threading.Lock()


class OwnExceptions:
    """In place of a client's `exceptions` where boto3 is not installed."""

    ClientError = errors.Error

    def __getattr__(self, code: str) -> type[errors.Error]:
        for kind, each in SERVICE_CODES.items():
            if each == code:
                return kind
        raise AttributeError(code)


class Boto3Errors:
    def __init__(self, session: Any) -> None:
        self._session = session

    @functools.cached_property
    def exceptions(self) -> Any:
        """As a DynamoDB client's. Each session has its own classes, which only a client shows. This one is given keys
        and a region so that it looks nothing up, and it makes no call."""
        try:
            import boto3
            from botocore.config import Config
        except ImportError:
            return OwnExceptions()
        with _making_a_client:
            return (
                (self._session or boto3)
                .client(
                    "dynamodb",
                    region_name="us-east-1",
                    aws_access_key_id="unused",
                    aws_secret_access_key="unused",
                    config=Config(defaults_mode="legacy"),
                )
                .exceptions
            )

    def translate(self, error: errors.Error, operation: str) -> errors.Error:
        """An error of the same class and text, which is also botocore's for that failure."""
        code = error.service_code or SERVICE_CODES.get(type(error), SERVER_FAULT)
        translated = _joined(type(error), self._botocore_class(error, code), operation)(*error.args)
        status = 500 if code == SERVER_FAULT or isinstance(error, errors.UnavailableError) else 400
        translated.response = {
            "Error": {"Code": code, "Message": str(error)},
            "ResponseMetadata": {"HTTPStatusCode": status},
        }
        vars(translated).update(operation_name=operation, kwargs={})
        return translated

    def _botocore_class(self, error: errors.Error, code: str) -> type[Exception] | None:
        try:
            from botocore import exceptions
        except ImportError:
            return None
        found: type[Exception] = exceptions.ClientError
        if isinstance(error, errors.NoCredentialsError) and not error.service_code:
            found = exceptions.NoCredentialsError
        elif isinstance(error, errors.UnavailableError) and not error.service_code:
            found = exceptions.EndpointConnectionError
        elif not isinstance(self.exceptions, OwnExceptions):
            found = self.exceptions.from_code(code)
        return found


def _joined(ours: type[errors.Error], theirs: type[Exception] | None, operation: str) -> type[errors.Error]:
    if theirs is None:
        return ours

    def reduce(error: errors.Error) -> tuple[object, ...]:  # No module has the joined class for pickle to name.
        return _translate_again, (ours(*error.args), operation), vars(error)

    return type(ours.__name__, (ours, theirs), {"__module__": ours.__module__, "__reduce__": reduce})


def _translate_again(error: errors.Error, operation: str) -> errors.Error:
    return Boto3Errors(None).translate(error, operation)
