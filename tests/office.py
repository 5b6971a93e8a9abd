"""A site for the tests of the back office: its calls, alerts and staff."""

import functools
import uuid
from types import SimpleNamespace

from fastapi.testclient import TestClient

from portero.accounts import journal
from portero.accounts.staff import Hashed, Staff, StaffMember, _save
from portero.config.sources import load
from portero.engines.speaker.site import ThresholdReport
from portero.server.back_office import false_accepts
from portero.server.back_office.console.browser import SESSION, csrf_token
from portero.server.http import application
from portero.server.metrics import Metrics

PHONE, PASSWORD = "+34911234567", "four unrelated words here"


def called(repository, number="1001", caller=PHONE, outcome="granted", timeline=(), **details):
    """Returns the call's id."""

    def end(transaction):
        usual = {"outcome": outcome, "language": "en", "last_step": "digits", "seconds": 21.5}
        entry = transaction.note("call_ended", number, **usual | details)
        journal.log_call(transaction, entry, caller, timeline)
        return entry.by

    return repository.write(str(uuid.uuid4()), end)


def alerted(repository, number="1001", caller=PHONE, likely="impostor"):
    def alert(transaction):
        entry = transaction.note("alert", number, likely=likely, reason="wrong_voice")
        journal.log_alert(transaction, entry, caller)

    repository.write(str(uuid.uuid4()), alert)


def measured(repository, **rates):
    """As a server would find them, by language."""
    reports = [
        ThresholdReport("campp", code, 0.61, 80, 76, 5700, 0.8, rate, rate / 4, rate * 3)
        for code, rate in rates.items()
    ]
    sample = SimpleNamespace(site=SimpleNamespace(reports=lambda rate: reports))
    cohort = SimpleNamespace(refresh=lambda: None, sample=sample)
    false_accepts.measure(SimpleNamespace(settings=load(), repository=repository, cohort=cohort))


def site(repository):
    """The HTTP application, with no lines and no models."""
    cohort = SimpleNamespace(stale=lambda: None)
    services = SimpleNamespace(settings=load(), repository=repository, cohort=cohort)
    return application(
        SimpleNamespace(services=services, conversations=None, metrics=Metrics(), cores=1)
    )


def holding(app, repository, role):
    """A client of the API, with a token that is named after its role."""
    token = Staff(repository, "test").add(f"{role}-app", role, "token")
    return TestClient(app, headers={"Authorization": f"Bearer {token}"})


def person(repository, role):
    """One who is named after their role, and has chosen PASSWORD."""
    member = StaffMember(name=role, kind="person", role=role, created=0, secret=_hashed())
    repository.write("test", lambda transaction: _save(transaction, member, "staff_added"))
    return member


@functools.cache
def _hashed():
    return Hashed.of(PASSWORD, "person")


class Visitor(TestClient):
    """A browser of the console, without the rendering."""

    def submit(self, path, **fields):
        self.get("/console/sign-in")
        csrf = csrf_token(self.cookies[SESSION])
        return self.post(f"/console/{path}", data={"csrf": csrf} | fields)

    def sign_in(self, name, password=PASSWORD, **more):
        return self.submit("sign-in", name=name, password=password, **more)

    def is_in(self):
        return self.get("/console/calls").url.path == "/console/calls"
