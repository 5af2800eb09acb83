"""Stands between clients and a real broker on loopback, to misbehave as hosted brokers do."""

import contextlib
import socket
import threading

CONNECT, PUBLISH, PUBACK = 1, 3, 4


class HangUp(Exception):
    pass


class Relay:
    """`passes(packet)` says whether to pass a packet on, in either direction, or raises HangUp."""

    def __init__(self, broker):
        self.passes = lambda packet: True
        self._broker, self._server = broker, socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._server.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._server.accept()
                broker = socket.create_connection(("127.0.0.1", self._broker.port))
                for ends in ((client, broker), (broker, client)):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, target):
        with source, source.makefile("rb") as stream:
            with contextlib.suppress(OSError, HangUp, IndexError):
                while True:
                    packet = _read_packet(stream)
                    if self.passes(packet):
                        target.sendall(packet)
            for end in (source, target):
                with contextlib.suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)


def kind(packet):
    return packet[0] >> 4


def _read_packet(stream):
    header = stream.read(2)
    while header[-1] & 128 and len(header) < 5:
        header += bytes([stream.read(1)[0]])
    length = sum((byte & 127) << 7 * place for place, byte in enumerate(header[1:]))
    return header + stream.read(length)
