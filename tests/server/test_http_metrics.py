from prometheus_client.parser import text_string_to_metric_families


def scrape(served):
    reply = served.http.get("/metrics")
    assert reply.status_code == 200
    return {
        (sample.name, *(sample.labels[label] for label in sorted(sample.labels))): sample.value
        for family in text_string_to_metric_families(reply.text)
        for sample in family.samples
    }


def test_metrics_count_what_happened_and_name_nothing(served, clock):
    http = served.client(served.new_key("zqxscope"))
    id = http.post("/v1/memories", json={"text": "zqxtext tea"}).json()["id"]
    http.post("/v1/memories", json={"text": "zqxtext coffee"})
    clock.advance(days=400)
    served.store.maintain()
    assert scrape(served)["amvl_memories", "cold"] == 2
    found = http.post("/v1/recall", json={"query": "zqxtext tea", "learn": False}).json()
    for _ in range(5):
        http.post("/v1/feedback", json={"id": id, "useful": True})
    for path in ("/v1/memories/zqxid", "/zqxpath", "/v1/stats?scope=zqxother"):
        assert http.get(path).is_client_error

    seen = scrape(served)
    assert "zqx" not in served.http.get("/metrics").text
    assert seen["amvl_request_seconds_count", "add", "200"] == 2
    assert seen["amvl_request_seconds_bucket", "+Inf", "recall", "200"] == 1
    assert seen["amvl_request_seconds_sum", "recall", "200"] > 0
    assert seen["amvl_request_seconds_count", "get", "404"] == 1
    for kind in ("vectors", "postings", "rows"):
        assert seen["amvl_search_work_sum", kind] == found["work"][kind]
    assert seen["amvl_search_work_sum", "vectors"] > 0
    assert seen["amvl_hits_total", "cold"] == 2
    assert [seen["amvl_memories", tier] for tier in ("hot", "warm", "cold")] == [1, 0, 1]
    moves = {key[1:]: n for key, n in seen.items() if key[0] == "amvl_transitions_total" and n}
    assert moves["cold", "warm"] == moves["warm", "hot"] == 1
    assert seen["amvl_tier_stay_seconds_sum", "cold"] > 0
    assert seen["amvl_scopes",] == seen["amvl_store_up",] == 1
    assert seen["amvl_maintenance_lag_seconds",] > 0
    activity = served.http.get("/v1/activity")
    assert activity.json()["searches"] == 1
    assert "zqx" not in activity.text


def test_metrics_and_health_outlast_the_store(served):
    served.store.close()
    assert scrape(served)["amvl_store_up",] == 0
    assert served.http.get("/health").status_code == 200
    reply = served.http.get("/v1/stats")
    assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
