"""A loopback server with the routes of the Hugging Face Hub that publishing and downloading use."""

import base64
import hashlib
import json
import re
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REPO = r"([\w.-]+/[\w.-]+)"


class StandInHub:
    def __init__(self):
        self.reset()
        handler = type("Handler", (_Handler,), {"hub": self})
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.address = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def reset(self):
        self.repos, self.private, self.blobs, self.commits, self.requests = {}, {}, {}, [], []
        self.failure = None

    def fail(self, pattern, status, headers=None):
        """Answer requests whose "METHOD path" matches with `status`, or drop the connection if that is None."""
        self.failure = (pattern, status, headers or {})

    def head(self, repo):
        checksums = sorted((name, zlib.crc32(content)) for name, content in self.repos[repo].items())
        return hashlib.sha1(repr(checksums).encode()).hexdigest()

    def answer(self, request, body):
        if request == "POST /api/repos/create":
            asked = json.loads(body)
            repo = f"{asked['organization']}/{asked['name']}"
            status = 409 if repo in self.repos else 200
            self.repos.setdefault(repo, {})
            self.private.setdefault(repo, bool(asked.get("private") or asked.get("visibility") == "private"))
            return status, {"url": f"{self.address}/{repo}"}, {}
        if request == "POST /api/validate-yaml":
            return 200, {}, {}
        if found := re.fullmatch(r"PUT /blobs/(\w+)", request):
            self.blobs[found[1]] = body
            return 200, {}, {}
        if request.endswith(".git/info/lfs/objects/batch"):
            upload = [
                each | {"actions": {"upload": {"href": f"{self.address}/blobs/{each['oid']}"}}}
                for each in json.loads(body)["objects"]
            ]
            return 200, {"objects": upload}, {}
        found = re.match(rf"\w+ (?:/api/models)?/{REPO}(.*)", request)
        if not found or found[1] not in self.repos:
            return 404, {}, {"X-Error-Code": "RepoNotFound"}
        return self.answer_about(found[1], found[2], body)

    def answer_about(self, repo, route, body):
        files = self.repos[repo]
        if route.startswith("/preupload/"):
            modes = [
                {
                    "path": path,
                    "uploadMode": "lfs" if path.endswith("safetensors") else "regular",
                    "shouldIgnore": False,
                }
                for path in (each["path"] for each in json.loads(body)["files"])
            ]
            return 200, {"files": modes}, {}
        if route.startswith("/commit/"):
            header, *entries = (json.loads(line)["value"] for line in body.splitlines())
            if header.get("parentCommit") != self.head(repo):
                return 412, {"error": "The branch has moved."}, {}
            for entry in entries:
                files[entry["path"]] = (
                    self.blobs[entry["oid"]] if "oid" in entry else base64.b64decode(entry["content"])
                )
            self.commits.append([entry["path"] for entry in entries])
            commit = self.head(repo)
            return 200, {"commitOid": commit, "commitUrl": f"{self.address}/{repo}/commit/{commit}"}, {}
        if found := re.fullmatch(r"/resolve/([^/]+)/(.+)", route):
            if found[1] not in ("main", self.head(repo)):
                return 404, {}, {"X-Error-Code": "RevisionNotFound"}
            if found[2] not in files:
                return 404, {}, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": self.head(repo)}
            content = files[found[2]]
            return 200, content, {"X-Repo-Commit": self.head(repo), "ETag": f'"{hashlib.sha256(content).hexdigest()}"'}
        return 200, {"id": repo, "sha": self.head(repo), "private": self.private.get(repo, False)}, {}


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = f"{self.command} {self.path.partition('?')[0]}"
        self.hub.requests.append(request)
        if self.hub.failure and re.search(self.hub.failure[0], request):
            _, status, headers = self.hub.failure
            content = b"<html>Trouble</html>"
            if status is None:
                return
        else:
            status, content, headers = self.hub.answer(request, body)
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = respond

    def log_message(self, *arguments):
        pass
