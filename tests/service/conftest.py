import uuid

import pytest

from tests.serving import serving


@pytest.fixture(scope="session")
def shared_service():
    with serving(workers=2, max_queued=5, max_body_mib=4) as service:
        yield service


@pytest.fixture
def service(shared_service):
    """One real service for many tests, each of which finds it idle."""
    yield shared_service
    for state in ("queued", "running"):
        for job in shared_service.http.get("/v1/jobs", params={"state": state}).json()["jobs"]:
            shared_service.http.post(f"/v1/jobs/{job['id']}/cancel")


@pytest.fixture
def token(service):
    """A new person's."""
    return service.token_for(uuid.uuid4().hex)


@pytest.fixture
def http(service, token):
    with service.http_for(token) as client:
        yield client
