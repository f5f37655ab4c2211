"""The places that notifications go to, through Apprise. Nothing here shows or saves a URL."""

import hashlib
import re
import time
from collections import Counter
from collections.abc import Sequence
from urllib.parse import parse_qs, urlencode

from offby.monitor.health import minute
from offby.operations.outbox import Notice

try:
    import apprise
except ModuleNotFoundError as error:
    raise ValueError('--notify needs Apprise: pip install "offby[notify]"') from error

_DELAYED_SECONDS = 300
_READ_BY_PROGRAMS = ("JSON", "XML", "Form")


class Destination:
    """Its `name`, such as "Slack 2", outlasts a change of its URL's token."""

    def __init__(self, url: str, service: str, number: int) -> None:
        self._url, self._service = url, service
        self.name = service if number == 1 else f"{service} {number}"

    def send(self, notice: Notice, monitor: str, monitor_id: str) -> str:
        """Returns why it failed, or nothing."""
        title, body = f"[{monitor}] {notice.title}", notice.text
        if time.time() - notice.at > _DELAYED_SECONDS:
            body += f"\nThis message was delayed. It is from {minute(notice.at)}."
        if self._service not in _READ_BY_PROGRAMS:
            # With a joiner, a segment named "@everyone" reads the same and calls nobody.
            title, body = (text.replace("@", "@\N{WORD JOINER}") for text in (title, body))
        result = _client(self._url_for(f"{monitor_id} {notice.subject}")).notify(
            body,
            title,
            apprise.NotifyType.SUCCESS if notice.is_over else apprise.NotifyType.FAILURE,
            body_format=apprise.NotifyFormat.TEXT,
        )
        if result:
            return ""
        # Apprise's own words may quote the URL's host, which for some services is the key.
        status = re.search(r"error=(\d{3})\b", " ".join(entry.message for entry in result.logs()))
        return f"HTTP status {status[1]}" if status else "no answer, or a refusal"

    def _url_for(self, incident: str) -> str:
        """Left to itself, PagerDuty would open a second incident to say that the first is over."""
        if self._service != "Pager Duty":
            return self._url
        wanted = {"action": "map", "dedup": hashlib.sha256(incident.encode()).hexdigest()}
        address, _, query = self._url.partition("?")
        added = urlencode({name: wanted[name] for name in wanted if name not in parse_qs(query)})
        return f"{address}?{'&'.join(filter(None, [query, added]))}"


def destinations(urls: Sequence[str]) -> list[Destination]:
    found, counts = [], Counter[str]()
    for place, url in enumerate(dict.fromkeys(urls), 1):
        if not (client := _client(url)):
            raise ValueError(
                f"--notify number {place} is not a URL that Apprise knows: a webhook is "
                "jsons://HOST/PATH, Slack is its own https://hooks.slack.com/services/..., and "
                "'apprise --details' lists the rest"
            )
        service = str(client[0].service_name)
        counts[service] += 1
        found.append(Destination(url, service, counts[service]))
    return found


def _client(url: str) -> apprise.Apprise:
    # With a time limit of its own, Apprise sends from a pool of threads that delays the exit.
    asset = apprise.AppriseAsset(app_id="offby", async_mode=False, service_timeout=0)
    client = apprise.Apprise(asset=asset)
    client.add([url])
    return client
