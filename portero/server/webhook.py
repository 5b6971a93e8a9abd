"""Posts each entry of the outbox at least once, by the Standard Webhooks specification."""

import base64
import itertools
import logging
import math
import time
import urllib.error
import urllib.request
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from urllib.parse import unquote_to_bytes, urlsplit

import standardwebhooks

from portero.accounts.layout import OUTBOX
from portero.accounts.record import DAY
from portero.accounts.repository import AccountRepository
from portero.accounts.vault import VaultTransaction
from portero.codecs.audio import Seconds
from portero.config.http import Webhook

log = logging.getLogger(__name__)

SET_ASIDE = OUTBOX + "refused/"
"""Sorts after the other entries, whose ids are hexadecimal."""
RETRY_SET_ASIDE: Seconds = 3600
_GONE = 410
# The answers that may be about one event, and how often in a row before it is set aside.
_PATIENCE = {400: 1, 409: 1, 413: 1, 415: 1, 422: 1, 500: 5}
_MOST_COUNTED = 10_000


class WebhookSender:
    def __init__(self, repository: AccountRepository, webhook: Webhook) -> None:
        self._vault, self._signer = repository.vault, standardwebhooks.Webhook(webhook.key)
        parts = urlsplit(webhook.url)
        login, _, host = parts.netloc.rpartition("@")
        self._url = parts._replace(netloc=host).geturl()
        self._headers = {"Content-Type": "application/json"}
        if login:
            pair = unquote_to_bytes(login if ":" in login else f"{login}:")
            self._headers["Authorization"] = f"Basic {base64.b64encode(pair).decode()}"
        self._not_before = self._set_aside_due = 0.0
        self._refusals = Counter[str]()

    def deliver(self) -> bool:
        """In order, until the receiver fails. Returns False if the next try should wait longer."""
        if time.monotonic() < self._not_before:
            return True
        if not all(itertools.starmap(self._settle, self._new())):
            return time.monotonic() < self._not_before
        if time.monotonic() >= self._set_aside_due:
            self._set_aside_due = time.monotonic() + RETRY_SET_ASIDE
            all(itertools.starmap(self._settle, self._vault.items(SET_ASIDE)))
        return True

    def count(self, *, set_aside: bool) -> int:
        keys = (key for key, _ in self._vault.sealed(SET_ASIDE if set_aside else OUTBOX))
        wanted = itertools.takewhile(lambda key: key.startswith(SET_ASIDE) == set_aside, keys)
        return len(list(itertools.islice(wanted, _MOST_COUNTED)))

    def _new(self) -> Iterator[tuple[str, bytes]]:
        return itertools.takewhile(lambda entry: entry[0] < SET_ASIDE, self._vault.items(OUTBOX))

    def _settle(self, key: str, body: bytes) -> bool:
        """Returns whether the next event may follow."""
        event_id = key.rpartition("/")[2]
        try:
            self._post(event_id, body)
        except urllib.error.HTTPError as answer:
            with answer:
                return self._refused(key, body, answer.code, answer.headers.get("Retry-After"))
        except (OSError, HTTPException) as error:
            log.warning("the webhook failed, and will be tried again: %s", error)
            return False
        self._vault.delete(key)
        self._refusals.clear()
        return True

    def _post(self, event_id: str, body: bytes) -> None:
        now = datetime.now(UTC)
        headers = self._headers | {
            "webhook-id": event_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(event_id, now, body.decode()),
        }
        _OPENER.open(urllib.request.Request(self._url, body, headers), timeout=15).close()

    def _refused(self, key: str, body: bytes, status: int, retry_after: str | None) -> bool:
        if status == _GONE:
            log.error("the webhook answered 410; events are kept, but not posted until a restart")
            self._not_before = math.inf
            return False
        if wait := _seconds(retry_after):
            log.warning("the webhook answered %d, and will be left for %d s", status, wait)
            self._not_before = time.monotonic() + wait
            return False
        if key.startswith(SET_ASIDE):
            return status in _PATIENCE
        self._refusals[key] = self._refusals[key] + 1 if status in _PATIENCE else 0
        if self._refusals[key] < _PATIENCE.get(status, math.inf):
            log.warning("the webhook answered %d, and will be tried again", status)
            return False
        self._set_aside(key, body)
        log.error(
            "the webhook answered %d to event %s, which is set aside and tried once an hour",
            status,
            key.removeprefix(OUTBOX),
        )
        return True

    def _set_aside(self, key: str, body: bytes) -> None:
        def move(entries: VaultTransaction) -> None:
            if entries.get(key):  # or another host has delivered it
                entries.put(key, None)
                entries.put(SET_ASIDE + key.removeprefix(OUTBOX), body)

        self._vault.transact(move)
        self._refusals.clear()


def _seconds(retry_after: str | None) -> Seconds:
    """The header is a number of seconds, or a date. 0 if it is neither."""
    text = (retry_after or "").strip()
    try:
        if text.isdecimal():
            return min(int(text), DAY)
        return min(max(parsedate_to_datetime(text).timestamp() - time.time(), 0), DAY)
    except (ValueError, OverflowError):
        return 0


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirected POST turns into a GET, whose success would lose the event."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


_OPENER = urllib.request.build_opener(_NoRedirects)
