"""A stand-in for an OpenAI-compatible server, on loopback. It replays labels, and plays the faults of real servers."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer


def completion(content, finish_reason="stop", **message):
    return {"choices": [{"finish_reason": finish_reason, "message": {"content": content, **message}}]}


class StandIn(ThreadingHTTPServer):
    """`answers` gives each text's answer. `fault(body, answers)` may return (status, reply, headers) in its place."""

    def __init__(self, answers, host="127.0.0.1"):
        super().__init__((host, 0), _Handler)
        self.model = None
        """The name that its replies carry, if any."""
        self.listing = None
        """Its list of models, if it has one."""
        self.heads = []
        """The path and the headers of each request."""
        self.answers = answers
        self.fault = lambda body, answers: None
        self.requests, self.answered, self.keys, self.billed = [], [], [], 0
        self.lock = threading.Lock()
        self.url = f"http://{host}:{self.server_port}/v1"

    @classmethod
    def replaying(cls, records):
        """From records with character spans, and perhaps an intent."""

        def answer(record):
            spans = [{"text": record["text"][s["start"] : s["end"]], "label": s["label"]} for s in record["spans"]]
            return {"spans": spans, **record.get("labels", {})}

        return cls({record["text"]: answer(record) for record in records})

    def server_bind(self):
        """Bind without asking a name server for the host's name."""
        TCPServer.server_bind(self)
        self.server_port = self.server_address[1]

    def handle_error(self, request, client_address):
        """A client that is killed hangs up."""

    @contextmanager
    def running(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield self
        finally:
            self.shutdown()
            self.server_close()


def asked_in(body):
    return json.loads(body["messages"][-1]["content"])


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(200 if self.server.listing else 404, {"data": self.server.listing})

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(body)
        server.heads.append((self.path, self.headers))
        server.keys.append(self.headers["Authorization"])
        answers = [{"id": each["id"], **server.answers.get(each["text"], {"spans": []})} for each in asked_in(body)]
        content = json.dumps({"answers": answers})
        usage = {"prompt_tokens": len(json.dumps(body["messages"])) // 4, "completion_tokens": len(content) // 4}
        fault = server.fault(body, answers)
        status, reply, *headers = fault or (200, completion(content) | {"usage": usage, "model": server.model})
        with server.lock:
            server.billed += sum(usage.values()) * (status == 200)
            server.answered += [] if fault else [each["text"] for each in asked_in(body)]
        self._send(status, reply, *headers)

    def _send(self, status, reply, headers=()):
        payload = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "retry-after-ms": 1, **dict(headers)}.items():
            if value is not None:
                self.send_header(name, value)
        self.send_header("Content-Length", len(payload))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *arguments):
        pass
