"""Posts each entry of the outbox at least once, signed as Standard Webhooks are."""

import base64
import hmac
import logging
import time
import urllib.request
from http.client import HTTPException

from portero.accounts.repository import OUTBOX, AccountRepository
from portero.config.http import Webhook

log = logging.getLogger(__name__)


def deliver(repository: AccountRepository, webhook: Webhook) -> bool:
    """In order, up to the first that fails. Returns whether all went."""
    for key, body in repository.vault.items(OUTBOX):
        message_id, now = key.removeprefix(OUTBOX), str(int(time.time()))
        signed = f"{message_id}.{now}.".encode() + body
        signature = hmac.digest(webhook.secret.get_secret_value().encode(), signed, "sha256")
        headers = {
            "Content-Type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        try:
            _OPENER.open(urllib.request.Request(webhook.url, body, headers), timeout=10).close()
        except (OSError, HTTPException) as error:
            log.warning("the webhook failed, and will be tried again: %s", error)
            return False
        repository.vault.delete(key)
    return True


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirected POST turns into a GET, whose success would lose the event."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


_OPENER = urllib.request.build_opener(_NoRedirects)
