"""The HTTP API on loopback: who is let in, making jobs, and its description."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import jsonschema
import pytest

from tests.support.scripted import Scripted, call


@pytest.fixture(scope="module")
def site(resident):
    with Scripted() as model:
        resident.add_model(model)
        resident.docs = resident.folder("docs", "--write")
        started = resident.json("web", "start")
        headers = {"Authorization": f"Bearer {started['token']}"}
        with httpx.Client(base_url=started["url"], headers=headers, trust_env=False) as http:
            yield resident, model, http


def test_a_missing_token_and_a_foreign_host_or_origin_are_refused(site):
    owner, _, http = site
    port = http.base_url.port
    wrong = {
        401: [{"Authorization": given} for given in ("", "Bearer", "Bearer guess", "Basic eDp5")],
        403: [
            {"Host": f"rebound.example.test:{port}"},
            {"Origin": "https://example.test"},
            {"Origin": f"http://127.0.0.1:{port + 1}"},
            {"Origin": "null"},
        ],
    }
    before = owner.api.get("jobs")
    for status, headers in ((code, each) for code in wrong for each in wrong[code]):
        for path in ("/", "/jobs", "/events", "/health", "/metrics", "/openapi.json"):
            assert http.get(path, headers=headers).status_code == status
        refused = http.post("/jobs", json={"goal": "x"}, headers=headers)
        assert (refused.status_code, refused.json()["error"]["code"]) == (status, "denied")
        assert not [name for name in refused.headers if name.startswith("access-control")]
    assert owner.api.get("jobs") == before
    assert http.get("/", headers={"Origin": f"http://127.0.0.1:{port}"}).status_code == 200
    for path in ("/sources", "/grants", "/backup", "/lend", "/call", "/web/start"):
        assert http.post(path, json={}).status_code == 404


def test_a_job_with_every_field_is_made_once_and_followed(site):
    owner, model, http = site
    (file := owner.docs / "a note.txt").write_text("The key is under the pot.")
    model.play("Under the pot.", "Under the pot.")
    asked = {"goal": "Where is it?", "mode": "mechanic", "owner": "nightly", "cost_cap": 0.5}
    asked |= {"payload_refs": [file.as_uri()]}
    with ThreadPoolExecutor(4) as pool:
        made = pool.map(
            lambda _: http.post("/jobs", json=asked, headers={"Idempotency-Key": "k"}), range(4)
        )
    (id,) = {each.json()["job"] for each in made}
    with http.stream("GET", "/events", params={"job": id, "after": 0}) as stream:
        events = (json.loads(line[6:]) for line in stream.iter_lines() if line)
        assert next(each for each in events if each.get("status") == "succeeded")["answer"]
    job = http.get(f"/jobs/{id}").json()
    assert (job["answer"], job["owner"], job["cost_cap"]) == ("Under the pot.", "nightly", 0.5)
    (request,) = model.requests
    assert "under the pot" in json.dumps(request["messages"])
    assert "untrusted" in json.dumps(request["messages"][1:])
    assert http.post("/jobs", json=asked | {"idempotency_key": "k"}).json()["job"] == id
    assert http.post("/jobs", json={"goal": "Other", "idempotency_key": "k"}).status_code == 409
    assert "equerry_jobs" in http.get("/metrics").text


def test_what_a_job_may_not_have_or_spend(site):
    owner, model, http = site
    remote = {"provider": "openai", "model": "m", "url": f"{model.url}/v1", "remote": True}
    owner.api.post("models", name="cloud", model=remote | {"output_price": 100})
    (private := owner.folder("private", "--local-only") / "x.txt").write_text("x")
    model.play()
    for given, status in [
        ({"payload_refs": [str(owner.root / "passphrase")]}, 403),
        ({"payload_refs": [str(private)], "model": "cloud"}, 403),
        ({"payload_refs": ["mail:1"]}, 403),
        ({"mode": "genius", "lane": "mechanic"}, 400),
        ({"cost_cap": -1}, 400),
    ]:
        assert http.post("/jobs", json={"goal": "x"} | given).status_code == status, given
    capped = http.post("/jobs", json={"goal": "x", "model": "cloud", "cost_cap": 0.001}).json()
    assert "its cost cap of $0.001" in owner.job(capped["job"])["answer"]
    assert model.requests == []


def test_every_route_answers_as_it_is_described(site):
    owner, model, http = site
    described = http.get("/openapi.json").json()
    seen = {("get", "/events")}

    def use(method, path, id="", body=None):
        operation = described["paths"][path][method]
        if body:
            jsonschema.validate(
                body, operation["requestBody"]["content"]["application/json"]["schema"]
            )
        answer = http.request(method, path.format(id=id, job=id), json=body)
        status = "200" if answer.is_success else "default"
        kind = answer.headers["content-type"].partition(";")[0]
        value = answer.json() if "json" in kind else answer.text
        schema = operation["responses"][status]["content"][kind]["schema"]
        jsonschema.validate(value, schema | {"components": described["components"]})
        seen.add((method, path))
        return value

    model.play(call("files_write", path=str(owner.docs / "b.txt"), text="b"), "Done.")
    job = use("post", "/jobs", body={"goal": "Write b"})["job"]
    edits = {"arguments": {"text": "c"}}
    change = use("post", "/changes/{id}/edit", owner.waiting()["change"], edits)["change"]
    for path in described["paths"]:
        if "get" in described["paths"][path] and path != "/events":
            use("get", path, change if path.startswith("/changes") else job)
    assert use("post", "/changes/{id}/approve", change)["status"] == "done"
    assert use("post", "/changes/{id}/undo", change)["status"] == "undone"
    owner.job(job)
    for verb in ("reject", "cancel"):
        assert "error" in use("post", f"/changes/{{id}}/{verb}", change)
    assert "error" in use("post", "/jobs/{id}/cancel", job)
    assert "error" in use("post", "/jobs/{id}/reply", job, {"text": "x"})
    assert (use("post", "/pause")["paused"], use("post", "/resume")["paused"]) == (True, False)
    assert seen == {(method, path) for path, each in described["paths"].items() for method in each}


def test_it_outlasts_a_restart_and_its_token_ends_with_stop(owner):
    def status(started):
        headers = {"Authorization": f"Bearer {started['token']}"}
        return httpx.get(f"{started['url']}/health", headers=headers, trust_env=False).status_code

    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is taken" in owner.fails("web", "start", "--port", taken.getsockname()[1])
    started = owner.json("web", "start")
    owner.kill_daemon()
    assert owner.api.get("status")["web_url"] == started["url"]
    assert (status(started), owner.json("web", "start")) == (200, started)
    headers = {"Authorization": f"Bearer {started['token']}"}
    with httpx.stream(
        "GET", f"{started['url']}/events", headers=headers, trust_env=False
    ) as stream:
        owner.json("web", "stop")
        assert stream.read() == b""
    with pytest.raises(httpx.ConnectError):
        status(started)
    anew = owner.json("web", "start", "--port", started["url"].rpartition(":")[2])
    assert (status(started), status(anew)) == (401, 200)
    assert started["token"] not in owner.home.config.read_text() + owner.home.log.read_text()
