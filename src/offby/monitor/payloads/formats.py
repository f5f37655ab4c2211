"""confluent-kafka's deserialisers for Avro, JSON Schema and Protobuf, one for each schema."""

import io
from collections.abc import Callable, Mapping
from typing import Any, cast

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.schema_registry.serde import SchemaId
from fastavro.read import LOGICAL_READERS
from google.protobuf import empty_pb2, json_format, message_factory  # type: ignore[import-untyped]

Reader = Callable[[bytes], Any]

# A message names its own schema, so no subject is looked up. The producer has validated it, and to
# do so again would fetch whatever URLs the schema refers to.
_JSON_SETTINGS = {"subject.name.strategy": lambda context, name: None, "validate": False}
_MOST_DECIMAL_BYTES = 1024
_read_decimal = LOGICAL_READERS["bytes-decimal"]


def _bounded_decimal(data: bytes, schema: Any, reader_schema: Any) -> Any:
    """The time grows as the square of the length. No decimal has more bytes than digits."""
    if len(data) > max(_MOST_DECIMAL_BYTES, schema["precision"]):
        raise ValueError(f"a decimal of {len(data):,} bytes is beyond its precision")
    return _read_decimal(data, schema, reader_schema)


LOGICAL_READERS["bytes-decimal"] = _bounded_decimal


class NoAnswer(Exception):
    """A request failed, with the HTTP `status` and the registry's `code` if it got that far."""

    def __init__(self, error: BaseException) -> None:
        self.status = self.code = None
        if isinstance(error, SchemaRegistryError):
            self.status, self.code = error.http_status_code, error.error_code
        reason, cause = type(error).__name__, error
        while inner := cause.__cause__ or cause.__context__:
            cause = inner
            reason = getattr(cause, "strerror", None) or reason
        super().__init__(reason if self.status is None else f"HTTP {self.status}")


class _Client(SchemaRegistryClient):
    """Tells a request that failed from a schema that cannot be parsed."""

    def get_schema(self, *args: Any, **kwargs: Any) -> Any:
        return _asked(super().get_schema, *args, **kwargs)

    def get_schema_by_guid(self, *args: Any, **kwargs: Any) -> Any:
        return _asked(super().get_schema_by_guid, *args, **kwargs)

    def get_version(self, *args: Any, **kwargs: Any) -> Any:
        return _asked(super().get_version, *args, **kwargs)


def _asked(request: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    try:
        return request(*args, **kwargs)
    except Exception as error:
        raise NoAnswer(error) from None


class Formats:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        # Protobuf's schemas are asked for again in binary, and a client keeps one form of each.
        self._client, self._binary_client = _Client(dict(settings)), _Client(dict(settings))

    def reader(self, schema_id: int | str) -> Reader:
        """Fetches the schema with this id or GUID, and those that it refers to."""
        client, schema = self._client, _fetched(self._client, schema_id)
        if schema.schema_type == "PROTOBUF":
            binary = _fetched(self._binary_client, schema_id, fmt="serialized")
            return _ProtobufReader(self._binary_client, binary)
        if schema.schema_type == "JSON":
            read = JSONDeserializer(schema, schema_registry_client=client, conf=_JSON_SETTINGS)
            return cast(Reader, read)
        return cast(Reader, AvroDeserializer(client, schema))

    def close(self) -> None:
        self._client.close()
        self._binary_client.close()


def _fetched(client: _Client, schema_id: int | str, **form: str) -> Any:
    get = client.get_schema if isinstance(schema_id, int) else client.get_schema_by_guid
    return get(schema_id, **form)


class _ProtobufReader:
    """The deserialiser needs a message's class, which is built here from the registry's schema."""

    def __init__(self, client: _Client, schema: Any) -> None:
        self._builder = ProtobufDeserializer(empty_pb2.Empty, schema_registry_client=client)
        file, self._pool = self._builder._get_parsed_schema(schema)
        self._file = self._pool.FindFileByName(file.name)
        self._deserialisers: dict[tuple[int, ...], Any] = {}

    def __call__(self, message: bytes) -> Any:
        header = SchemaId("PROTOBUF")
        header.from_bytes(io.BytesIO(message))
        place = tuple(header.message_indexes or ())
        if place not in self._deserialisers:
            descriptor = self._builder._get_message_desc(self._pool, self._file, list(place))
            message_class = message_factory.GetMessageClass(descriptor)
            self._deserialisers[place] = ProtobufDeserializer(message_class)
        # A zero is not sent, and must not be taken for a missing value.
        return json_format.MessageToDict(
            self._deserialisers[place](message),
            always_print_fields_with_no_presence=True,
            preserving_proto_field_name=True,
            descriptor_pool=self._pool,
        )
