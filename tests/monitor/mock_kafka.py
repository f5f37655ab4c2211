"""Hosts librdkafka's built-in cluster, the one behind `test.mock.num.brokers`.

It is started through the C API, since only that can take its brokers down. Prints their addresses,
then answers each line of standard input, which is a JSON list of a function's name and arguments.
"""

import ctypes
import json
import sys

from confluent_kafka import cimpl

BROKERS = 2
PRODUCER = 0


def call(name, returns, *arguments):
    function = getattr(ctypes.CDLL(cimpl.__file__), f"rd_kafka_{name}")
    function.restype = returns
    result = function(*arguments)
    return ctypes.c_void_p(result) if returns is ctypes.c_void_p else result


if __name__ == "__main__":
    settings = call("conf_new", ctypes.c_void_p)
    call("conf_set", ctypes.c_int, settings, b"log_level", b"0", None, ctypes.c_size_t(0))
    host = call("new", ctypes.c_void_p, PRODUCER, settings, None, ctypes.c_size_t(0))
    cluster = call("mock_cluster_new", ctypes.c_void_p, host, BROKERS)
    print(call("mock_cluster_bootstraps", ctypes.c_char_p, cluster).decode(), flush=True)
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        typed = [one.encode() if isinstance(one, str) else ctypes.c_int64(one) for one in arguments]
        call(f"mock_{name}", None, cluster, *typed)
        print("done", flush=True)
