import json
import platform

from prometheus_client.parser import text_string_to_metric_families

from tests.support.server import eventually


def test_only_health_and_the_document_need_no_key(server):
    with server.client(None) as anonymous:
        assert anonymous.get("/healthz").json() == {"status": "ok"}
        paths = anonymous.get("/openapi.json").json()["paths"]
        for path, methods in paths.items():
            for method, operation in methods.items():
                if operation.get("security") != []:
                    assert anonymous.request(method, path).status_code == 401, (method, path)
    assert len(paths) > 15


def test_a_runtime_discloses_what_code_really_gets(server):
    runtime = server.http.get("/v1/runtimes/standard").json()
    assert runtime in server.http.get("/v1/runtimes").json()["data"]
    seen = server.run(server.container(), "import pandas, platform as p; print(p.python_version(), pandas.__version__)")
    python, pandas = seen["stdout"].split()
    assert (runtime["python"], runtime["kernel"]) == (python, f"Linux {platform.release()}")
    assert {"name": "pandas", "version": pandas} in runtime["packages"]
    assert (runtime["isolation"], runtime["limits"]["timeout_s"], runtime["retention"]["days"]) == ("jail", 220, 30)
    assert server.http.get("/v1/runtimes/none").status_code == 404


def test_usage_counts_only_the_callers_tenant(server):
    with server.client(server.new_key("metered")) as http:
        box = http.post("/v1/containers").json()["id"]
        for _ in range(2):
            http.post(f"/v1/containers/{box}/executions", json={"code": "1"}).raise_for_status()
        usage = http.get("/v1/usage").json()
        assert http.get("/v1/usage?all_tenants=true").status_code == 403
    assert (usage["sessions"], usage["executions"]) == (1, 2)
    assert {day["tenant"] for day in usage["days"]} == {"metered"}
    assert "metered" in {day["tenant"] for day in server.http.get("/v1/usage?all_tenants=true").json()["days"]}


def test_metrics_count_requests_by_pattern_and_need_an_operator(server):
    def count(name, **labels):
        families = text_string_to_metric_families(server.http.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())

    route = {"route": "/v1/containers/{container_id}/executions", "status": "200"}
    before = count("cloche_http_requests_total", **route), count("cloche_executions_total", tenant="default")
    server.run(server.container(), "1")
    assert count("cloche_http_requests_total", **route) == before[0] + 1
    assert count("cloche_executions_total", tenant="default") == before[1] + 1
    assert "_created" not in server.http.get("/metrics").text
    with server.client(server.new_key("plain")) as plain, server.client(server.new_key("ops", operator=True)) as ops:
        assert (plain.get("/metrics").status_code, ops.get("/metrics").status_code) == (403, 200)


def test_logs_have_the_request_id_and_nothing_of_the_users(server):
    box = server.container(name="hush-name")
    server.http.post(f"/v1/containers/{box}/files", files={"file": ("hush-file.csv", b"hush-data\n")})
    server.http.get("/v1/hush-path?key=hush-query", headers={"authorization": "Bearer hush-key"})
    response = server.http.post(f"/v1/containers/{box}/executions", json={"code": "print('hush-code'); 1 / 0"})
    identifier = response.headers["x-request-id"]
    line = json.loads(eventually(lambda: [line for line in server.log.splitlines() if identifier in line])[-1])
    assert (line["status"], line["tenant"], line["method"]) == (200, "default", "POST")
    assert "hush" not in server.log
    assert server.key not in server.log + server.output
