"""Messages that are not yet JSON events: Confluent's formats, Kafka's own fields, and any other."""

from offby.monitor.payloads.payloads import Payloads
from offby.monitor.payloads.registry import RegistryDown

__all__ = ["Payloads", "RegistryDown"]
