"""An OpenAI-compatible server on loopback, whose replies a test scripts."""

import json
import math
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def probabilities(tokens):
    listed = [{"token": token, "logprob": math.log(probability)} for token, probability in tokens.items()]
    return 200, {"choices": [{"message": {"content": ""}, "logprobs": {"content": [{"top_logprobs": listed}]}}]}


def text(content, ending="stop"):
    return 200, {"choices": [{"message": {"content": content}, "logprobs": None, "finish_reason": ending}]}


def prompt_of(body):
    return "\n".join(message["content"] for message in body["messages"])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(self.server.models_status, {"data": [{"id": name} for name in self.server.models]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        self.server.keys.add(self.headers["Authorization"])
        self.answer(*self.server.reply(body))

    def answer(self, status, body, headers=None):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        usual = {"Content-Type": "application/json", "Location": f"{self.server.url}/elsewhere"}
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, handler=Handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.seat = f"compat:judge@{self.url}"
        self.models, self.models_status = ["judge"], 200
        self.requests, self.keys = [], set()
        self.reply = lambda body: probabilities({" yes": 0.8, " no": 0.1} if "good" in prompt_of(body) else EVEN)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that is killed leaves broken pipes."""


EVEN = {" yes": 0.4, " no": 0.4}
