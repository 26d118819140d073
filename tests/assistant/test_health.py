"""Readiness, alerts, metrics, traces and the report."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from capabilities.errors import EquerryError
from launchd import ondemand
from tests.support import diaries
from tests.support.scripted import Reply, Scripted, call


@pytest.fixture(scope="module")
def paid(resident):
    with Scripted() as model:
        (resident.folder("notes", "--write") / "plans.md").write_text("Meet Ingrid.")
        resident.add_model(model, "paid", "--context", 100_000)
        config = resident.home.config
        prices = "[models.paid]\ninput_price = 10\noutput_price = 10\n"
        config.write_text(config.read_text().replace("[models.paid]\n", prices))
        yield model


@pytest.fixture
def owner(resident, paid):
    before = resident.home.config.read_text()
    resident.set = lambda text: resident.home.config.write_text(f"{before}\n{text}")
    resident.alerts = lambda kind: [a for a in resident.api.get("alerts") if a["kind"] == kind]
    yield resident
    resident.set("")


def samples(text):
    return {
        (sample.name.removeprefix("equerry_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def recorded(owner, type, key):
    seq, found = owner.api.get("status")["seq"], []
    for event in (stream := owner.api.events(after=0)):
        found += [event] * (event["type"] == type and event["key"] == key)
        if event.get("seq") == seq:
            stream.close()
    return found


def test_the_metrics_and_the_report_agree_with_what_was_done(owner, paid):
    paid.play(
        call("files_read", path="plans.md"),
        call("files_Ingrid"),
        call("files_write", path="new.md", text="x"),
        "Written.",
        Reply("\x1b[2Jno such key", status=401),
    )
    first = owner.ask("Read my plans")
    waiting = samples(owner.api.text("metrics"))
    assert (waiting["approvals_waiting",], waiting["jobs_waiting", "mechanic"]) == (1, 1)
    owner.approve(owner.waiting()["change"])
    first, second = owner.job(first["job"]), owner.ask("\x1b[2JAgain", lane="genius")
    assert (first["status"], second["status"]) == ("succeeded", "failed")
    turns = [event for event in first["events"] if event["type"] == "model_turn"]
    read = sum(turn["tokens_in"] for turn in turns)

    text = owner.run("metrics").stdout
    assert ("Ingrid" in text, "plans" in text, str(owner.root) in text) == (False,) * 3
    assert (
        samples(text).items()
        >= {
            ("jobs_total", "mechanic", "succeeded"): 1,
            ("jobs_total", "genius", "failed"): 1,
            ("queue_depth", "genius"): 0,
            ("tool_calls_total", "ok", "files_read"): 1,
            ("tool_calls_total", "not_found", "other"): 1,
            ("tool_calls_total", "proposed", "files_write"): 1,
            ("tool_seconds_count", "files_read"): 1,
            ("changes_total", "done"): 1,
            ("model_calls_total", "paid"): 4,
            ("model_tokens_total", "in", "paid"): read,
            ("server_up", "files"): 1,
        }.items()
    )
    assert samples(text)["model_cost_dollars_total", "paid"] == pytest.approx(first["cost"])

    report = owner.json("report")
    assert report["jobs"]["by_status"] == {"succeeded": 1, "failed": 1}
    assert (report["models"]["calls"], report["models"]["tokens_in"]) == (4, read)
    assert report["models"]["cost"] == pytest.approx(first["cost"]) != 0
    assert report["changes"] == {"total": 1, "by_status": {"done": 1}}
    assert [failure["job"] for failure in report["failures"]] == [second["job"]]
    assert [hour["jobs"] for hour in report["hours"]] == [0] * 23 + [2]
    shown = owner.run("report").stdout
    assert ("files_Ingrid 1 (1 failed)" in shown, "\x1b" in shown) == (True, False)


def test_failing_jobs_raise_one_alert_which_good_ones_clear(owner, paid):
    paid.play(*[Reply("no such key", status=401)] * 4)
    for _ in range(4):
        owner.ask("Hello")
    (alert,) = owner.alerts("error_rate")
    assert "failed in the last hour" in alert["message"]
    assert owner.api.get("status")["alerts"] == [alert]
    assert "1 alert" in owner.fails("health")
    owner.set("[health]\nerror_rate = 1")
    paid.play(*["Hello."] * 5)
    for _ in range(5):
        owner.ask("Hello")
    assert owner.alerts("error_rate") == []
    assert len(recorded(owner, "alert", alert["key"])) == 1
    assert len(recorded(owner, "alert_cleared", alert["key"])) == 1


def test_a_backlog_and_a_day_nearly_spent_raise_alerts(owner, paid):
    released = threading.Event()
    paid.play(*[lambda _: released.wait(30) and "Done."] * 3)
    owner.set("[health]\nbacklog = 2")
    jobs = [owner.api.post("jobs", goal="Wait", lane="genius")["job"] for _ in range(2)]
    assert owner.alerts("backlog") == []
    jobs.append(owner.api.post("jobs", goal="Wait", lane="genius")["job"])
    assert [alert["key"] for alert in owner.alerts("backlog")] == ["backlog:genius"]
    assert samples(owner.api.text("metrics"))["queue_depth", "genius"] == 2
    released.set()
    spent = sum(owner.job(job)["cost"] for job in jobs)
    assert owner.alerts("backlog") == owner.alerts("spend") == []
    owner.set(f"[lanes.genius]\nday_cost = {spent / 0.9}")
    assert [alert["key"] for alert in owner.alerts("spend")] == ["spend:genius:cost"]


def test_a_source_that_stopped_syncing_is_told_of_once_across_a_restart(resident, paid, tmp_path):
    owner, folder = resident, resident.folder("disk")
    with diaries.radicale(tmp_path / "radicale") as diary:
        diary.add_to(owner, "work")
        owner.api.post("sync")
    folder.rename(away := folder.with_name("away"))
    assert not all(finding["ok"] for finding in owner.api.post("sync"))
    assert owner.api.get("alerts") == []
    config = owner.home.config.read_text()
    owner.home.config.write_text(f"{config}\n[health]\nsync_minutes = 0")
    assert {alert["key"] for alert in owner.api.get("alerts")} == {
        f"source:{folder}",
        "source:work",
    }
    assert samples(owner.api.text("metrics"))["sources_failing", "calendar"] == 1

    owner.home.config.write_text(config)
    owner.api.post("remove", names=["work"])
    ondemand.stop(owner.home)
    assert "not running" in owner.fails("health")
    (alert,) = owner.api.get("alerts")
    assert "Connect its disk" in alert["message"]
    away.rename(folder)
    assert owner.run("health").stdout == "All is well.\n"
    assert len(recorded(owner, "alert", alert["key"])) == 1


def test_it_is_alive_but_not_ready_while_paused_or_misconfigured(owner):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        owner.set(f"[health]\nport = {port}")
        assert f"Port {port} is taken" in owner.alerts("config")[0]["message"]
    assert owner.alerts("config") == []
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as web:
        assert web.get("/ready").json() == owner.api.get("ready") == {"ready": True, "failing": []}
        assert samples(web.get("/metrics").text)["paused",] == 0
        assert {"date", "server"} <= set(web.get("/health").headers)
        assert web.get("/metrics", headers={"Host": "evil.example"}).status_code == 403
        assert [web.get(path).status_code for path in ("/status", "/report")] == [404, 404]
        owner.api.post("pause")
        owner.set("[[[")
        assert web.get("/health").json() == owner.api.get("health") == {"status": "ok"}
        ready = web.get("/ready")
        assert (ready.status_code, ready.json()["failing"]) == (503, ["config", "paused"])
        with pytest.raises(EquerryError, match="equerry resume"):
            owner.api.get("ready")
        owner.set("")
        owner.api.get("alerts")
        assert owner.api.get("status")["servers"] == []
        owner.api.post("resume")
        with pytest.raises(httpx.TransportError):
            web.get("/health")


def test_traces_reach_a_collector_only_when_asked_and_hold_no_content(owner, paid):
    bodies = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{collector.server_port}"
        ondemand.stop(owner.home)
        owner.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = url
        paid.play("Hello.", call("files_read", path="plans.md"), call("files_Ingrid"), "Ingrid.")
        owner.ask("Not traced")
        owner.set(f'[health]\notlp_url = "{url}"')
        owner.api.get("alerts")
        job = owner.ask("Ingrid?")
        owner.set("")
        owner.api.get("alerts")
        collector.shutdown()

    assert {path for path, _ in bodies} == {"/v1/traces"}
    assert not any(word in body for _, body in bodies for word in (b"Ingrid", b"plans"))
    *steps, root = (
        span
        for _, body in bodies
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    )
    tools = ["execute_tool files_read", "execute_tool other"]
    assert [span.name for span in steps if span.name != "chat paid"] == tools
    assert (root.name, len(steps), job["job"] in str(root.attributes)) == ("job", 5, True)
    assert {(each.trace_id, each.parent_span_id) for each in steps} == {
        (root.trace_id, root.span_id)
    }
    assert all(root.start_time_unix_nano <= each.start_time_unix_nano for each in steps)
