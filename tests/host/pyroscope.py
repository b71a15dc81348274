"""A stand-in for Pyroscope's /ingest on loopback, which checks what the real one checks."""

import gzip
import http.server
import re
import ssl
import subprocess
import threading
from collections import Counter
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

SERIES = re.compile(r"([\w./-]+)\{((?:[A-Za-z_][\w.]*=[^,}]+,?)*)\}", re.A)


@dataclass
class Request:
    path: str
    headers: dict
    body: bytes
    answer: object

    @property
    def query(self):
        return {key: value for key, (value,) in parse_qs(urlsplit(self.path).query).items()}

    @property
    def series(self):
        application, labels = SERIES.fullmatch(self.query["name"]).groups()
        return application, dict(label.split("=", 1) for label in labels.split(",") if label)

    @property
    def unpacked_size(self):
        return len(gzip.decompress(self.body))


class Pyroscope(http.server.ThreadingHTTPServer):
    """Gives its `answers` in turn, then 200. "hang" takes a profile and says nothing, "drop"
    hangs up, and a function is called for its answer."""

    def __init__(self, *answers, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        self.answers, self.requests = list(answers), []
        self.news, self.closing = threading.Condition(), threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    @property
    def accepted(self):
        return [request for request in self.requests if request.answer == 200]

    def wait_until(self, condition):
        with self.news:
            assert self.news.wait_for(condition, timeout=120)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        answer = server.answers.pop(0) if server.answers else 200
        answer = answer() if callable(answer) else answer
        with server.news:
            server.requests.append(Request(self.path, dict(self.headers), body, answer))
            server.news.notify_all()
        if answer == "hang":
            server.closing.wait()
        elif answer != "drop":
            self.send_response(answer)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(b"" if answer == 200 else b"not \x1b[2Jtoday\nsecond line")

    def log_message(self, *_):
        pass


def pprof(directory, requests, *options):
    """What Go's tool says of the sum of these profiles."""
    files = [directory / f"received{i}.pprof" for i in range(len(requests))]
    for file, request in zip(files, requests):
        file.write_bytes(request.body)
    return subprocess.check_output(["go", "tool", "pprof", *options, *files], text=True)


def samples_by_function(directory, requests):
    options = "-top", "-nodefraction=0", "-nodecount=1000000", "-sample_index=samples"
    table = pprof(directory, requests, *options).partition("cum%\n")[2]
    return +Counter({row.split()[5]: int(row.split()[0]) for row in table.splitlines()})
