"""A fake of the Kubeflow Pipelines API, which cannot run in the tests. The real client calls it over HTTP."""

import email
import json
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.support.compiled_pipelines import parse_pipeline


class FakeKubeflowApi:
    def __init__(self):
        self.pipelines, self.versions, self.experiments, self.recurring_runs, self.runs = [], [], [], [], []
        self.authorization_headers = set()
        self.run_id = "run-1"  # the ID of the next submitted run
        self.run_states = ["SUCCEEDED"]  # one for each poll of that run; None causes HTTP 503

    def handle_request(self, method, path, query, body):
        """Return the JSON response, or None for HTTP 503."""
        match method, path:
            case "GET", ["healthz"]:
                return {"multi_user": False}
            case "POST", ["pipelines", "upload"]:
                pipeline = _insert_row(
                    self.pipelines, "pipeline_id", display_name=query["name"], namespace=query.get("namespace")
                )
                version_query = query | {"pipelineid": pipeline["pipeline_id"]}
                self.handle_request(method, ["pipelines", "upload_version"], version_query, body)
                return pipeline
            case "POST", ["pipelines", "upload_version"]:
                assert all(version["display_name"] != query["name"] for version in self.versions)
                spec = dict(zip(["pipeline_spec", "platform_spec"], parse_pipeline(body), strict=True))
                fields = {"display_name": query["name"], "pipeline_id": query["pipelineid"], "pipeline_spec": spec}
                return _insert_row(self.versions, "pipeline_version_id", **fields)
            case "GET", ["pipelines"]:
                return _build_page("pipelines", self.pipelines, query)
            case "GET", ["pipelines", pipeline_id, "versions"]:
                assert query["sort_by"] == "created_at desc"
                versions = [version for version in reversed(self.versions) if version["pipeline_id"] == pipeline_id]
                return _build_page("pipeline_versions", versions, query)
            case "GET", ["pipelines", _, "versions", version_id]:
                return next(version for version in self.versions if version["pipeline_version_id"] == version_id)
            case "GET", ["experiments"]:
                return _build_page("experiments", self.experiments, query)
            case "POST", ["experiments"]:
                return _insert_row(self.experiments, "experiment_id", **json.loads(body))
            case "GET", ["recurringruns"]:
                return _build_page("recurringRuns", self.recurring_runs, query)
            case "POST", ["recurringruns"]:
                return _insert_row(self.recurring_runs, "recurring_run_id", **json.loads(body))
            case "DELETE", ["recurringruns", run_id]:
                self.recurring_runs[:] = [run for run in self.recurring_runs if run["recurring_run_id"] != run_id]
                return {}
            case "POST", ["runs"]:
                self.runs.append(json.loads(body))
                return {"run_id": self.run_id}
            case "GET", ["runs", self.run_id]:
                state = self.run_states.pop(0)
                return state and {"run_id": self.run_id, "state": state}
        raise AssertionError(f"unexpected request: {method} {path}")


def _insert_row(rows, id_field, **fields):
    rows.append({id_field: str(uuid.uuid4()), **fields})
    return rows[-1]


def _build_page(collection_name, rows, query):
    for predicate in json.loads(query.get("filter", "{}")).get("predicates", []):
        rows = [row for row in rows if row[predicate["key"]] == predicate["stringValue"]]
    return {collection_name: rows[: int(query.get("page_size", 20))], "total_size": len(rows)} if rows else {}


@contextmanager
def serve_kubeflow_api():
    """Yield a `FakeKubeflowApi` that listens on loopback. Its attribute `host` is the URL."""
    api = FakeKubeflowApi()

    class Handler(BaseHTTPRequestHandler):
        def dispatch_request(self):
            url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if "multipart" in self.headers.get("Content-Type", ""):
                form = email.message_from_bytes(f"Content-Type: {self.headers['Content-Type']}\n\n".encode() + body)
                body = form.get_payload(0).get_payload(decode=True)
            api.authorization_headers.add(self.headers.get("Authorization"))
            response = api.handle_request(self.command, url.path.split("/")[3:], dict(parse_qsl(url.query)), body)
            self.send_response(503 if response is None else 200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(response).encode())

        do_GET = do_POST = do_DELETE = dispatch_request

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        api.host = f"http://127.0.0.1:{server.server_port}"
        try:
            yield api
        finally:
            server.shutdown()
