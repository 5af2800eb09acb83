"""A webhook and a mail server on loopback, for notifications to go to."""

import contextlib
import email
import email.policy
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "hunter2token"


class Webhook(ThreadingHTTPServer):
    """`messages` holds what it has accepted. It answers `status`, once `answering` is set."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"json://bot:{SECRET}@127.0.0.1:{self.server_port}/{SECRET}"
        self.messages, self.requests, self.status = [], 0, 200
        self.answering = threading.Event()
        self.answering.set()

    @property
    def titles(self):
        return [message["title"] for message in self.messages]

    @property
    def bodies(self):
        return [message["message"] for message in self.messages]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests += 1
        self.server.answering.wait()
        if self.server.status == 200:
            self.server.messages.append(message)
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(self.path.encode())  # as an error page may

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def start_webhook():
    with Webhook() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.answering.set()
            server.shutdown()


class Mailbox:
    def __init__(self, port):
        self.url = f"mailto://127.0.0.1:{port}?from=askance@example.org&to=caretaker@example.org"
        self.messages = []

    @property
    def titles(self):
        return [message["Subject"] for message in self.messages]

    @property
    def bodies(self):
        return [message.get_body(["plain"]).get_content() for message in self.messages]

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.messages.append(message)
        return "250 OK"


@contextlib.contextmanager
def start_mail_server():
    from aiosmtpd.controller import Controller

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    mailbox = Mailbox(port)
    server = Controller(mailbox, "127.0.0.1", port, server_hostname="localhost")
    server.start()
    try:
        yield mailbox
    finally:
        server.stop()
