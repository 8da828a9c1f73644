"""A web server on loopback that misbehaves to order."""

import hashlib
import http.server
import threading


class Site(http.server.ThreadingHTTPServer):
    """`mishaps` befall the next requests, one each: a status, "stall" or "truncate"."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.mishaps, self.requests = {}, [], []
        self.ranges, self.tag, self.redirects = True, None, {}
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients hang up on purpose."""


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if targets := self.server.redirects.get(self.path):  # each in turn, and then the last for good
            self.send_response(302)
            self.send_header("Location", targets.pop(0) if len(targets) > 1 else targets[0])
            return self.end_headers()
        mishap = self._next_mishap()
        if isinstance(mishap, int) or (data := self.server.files.get(self.path.partition("?")[0])) is None:
            return self.send_error(mishap or 404)
        tag, start = self.server.tag or f'"{hashlib.sha256(data).hexdigest()}"', 0
        if self.server.ranges and self.headers["If-Range"] == tag:
            start = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(data) - 1}/{len(data)}")
        self.send_header("ETag", tag)
        self.send_header("Content-Length", str(len(data) - start))
        self.end_headers()
        self.wfile.write(data[start : (start + len(data)) // 2 if mishap else None])
        if mishap == "stall":
            self.server.closing.wait()

    def do_PUT(self):
        data = self.rfile.read(int(self.headers["Content-Length"]))
        if mishap := self._next_mishap():
            return self.send_error(mishap)
        self.server.files[self.path] = data
        self.send_response(201)
        self.end_headers()

    def do_DELETE(self):
        self.send_response(404 if self.server.files.pop(self.path, None) is None else 204)
        self.end_headers()

    def _next_mishap(self):
        self.server.requests.append(self.headers)
        return self.server.mishaps.pop(0) if self.server.mishaps else None

    def log_message(self, *_):
        pass
