"""Schemathesis against the served OpenAPI. `AMVL_FUZZ_EXAMPLES` makes it longer."""

import os
from collections import Counter

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

EXAMPLES = int(os.environ.get("AMVL_FUZZ_EXAMPLES", "12"))
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]


def fuzz(served, operation, mode, statuses):
    @settings(
        max_examples=EXAMPLES,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy(generation_mode=mode), st.booleans())
    def send(case, aimed):
        # Random names never meet a memory, so half the requests are aimed at one.
        id = served.store.scope("default").add("green tea", metadata={"n": 1}).id
        if aimed:
            for part in (case.path_parameters, case.query, case.body):
                if isinstance(part, dict):
                    part.update({"id": id} if "id" in part else {})
                    part.update({"scope": "default"} if "scope" in part else {})
        reply = case.call(headers={"Authorization": f"Bearer {served.key}"})
        statuses[reply.status_code] += 1
        case.validate_response(reply, checks=CHECKS)

    send()


@pytest.mark.postgres_only  # The stricter of the two about values.
def test_no_request_breaks_the_server_or_its_schema(served, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    schema = schemathesis.openapi.from_url(f"{served.url}/openapi.json")
    schema.config.generation.update(with_security_parameters=False)  # Always a valid key.
    policy, statuses = served.store.policy, Counter()
    for result in schema.get_all_operations():
        operation = result.ok()
        fuzz(served, operation, GenerationMode.POSITIVE, statuses)
        if operation.body or operation.query:
            fuzz(served, operation, GenerationMode.NEGATIVE, statuses)
        served.store.set_policy(policy)  # A fuzzed policy could leave nothing to find.
    print(f"{statuses.total()} requests: {dict(statuses)}")
    assert statuses[200] > 4 * EXAMPLES < statuses[400]
    assert not statuses[401]
