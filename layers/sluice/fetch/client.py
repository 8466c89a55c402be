"""The HTTP client of every source."""

import asyncio
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from http.client import responses
from typing import Self

import aiohttp
from yarl import URL

from sluice.errors import Later, SourceDown, SourceError, TooLarge
from sluice.fetch.auth import Signer
from sluice.fetch.network import proxy_for, trusting
from sluice.fetch.reply import Reply
from sluice.fetch.throttle import PATIENCE, Throttler
from sluice.model.connection import Secrets
from sluice.model.settings import SourceConfig

ROBOT_NAME = "Sluice"
MAX_REDIRECTS = 10
_PASSING_STATUSES = {408, 425, 429, 500, 502, 503, 504}


class BodyTooLarge(TooLarge):
    def __init__(self, limit: int, reply: Reply) -> None:
        super().__init__(limit)
        self.reply = reply


@dataclass(frozen=True)
class Request:
    url: str
    method: str = "GET"
    headers: Mapping[str, str] | None = None
    body: bytes | None = None
    max_bytes: int | None = None  # In place of the source's `maxBytes`.
    limit_for: Callable[[str], int] | None = None  # Or a limit for each media type. Zero leaves the body unread.
    follow: Callable[[str], bool] = lambda _url: True  # Other redirects are returned as they are.


class HttpClient:
    """Returns any reply that retrying will not change, 404 included, and raises `SourceError` otherwise."""

    def __init__(self, config: SourceConfig, secrets: Secrets, throttler: Throttler) -> None:
        self.throttler = throttler
        self.secrets = secrets
        self._query = config.query
        self._signer = Signer(config, secrets)
        self._proxy_for = cache(partial(proxy_for, query=config.query, secrets=secrets))
        self._hopeless = {error.lower() for error in config.query.retry_policy.non_recoverable_errors}
        self._last_answer = 0.0
        self._down: SourceDown | None = None

    async def __aenter__(self) -> Self:
        ca_bundle = self._query.ca_bundle
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=trusting(ca_bundle) if ca_bundle else True),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": f"Mozilla/5.0 (compatible; {ROBOT_NAME})"},
            timeout=aiohttp.ClientTimeout(total=self._query.timeout / 1000),
            max_field_size=65_536,  # Content-Security-Policy headers outgrow the default.
        )
        # aiohttp repeats a request once on a dropped connection, which the throttle would not count.
        self._session._retry_connection = False
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()
        await self.throttler.close()

    async def send(self, request: Request) -> Reply:
        url = request.url
        for _ in range(MAX_REDIRECTS + 1):
            reply = await self._send_with_retries(request, url)
            target = reply.redirect
            if not (target and request.method == "GET" and target.startswith("http") and request.follow(target)):
                return reply
            url = target
        raise SourceError(f"more than {MAX_REDIRECTS} redirects")

    async def _send_with_retries(self, request: Request, url: str) -> Reply:
        began = time.monotonic()
        refusal = None
        for attempts_left, backoff in self._query.retry_policy.waits():
            try:
                reply = await self._send_signed(request, url)
            except Later as later:
                raise Later(later.seconds, refusal) from None
            except (aiohttp.ClientError, TimeoutError) as error:
                reason = self._describe(error)
                if attempts_left and reason.lower() not in self._hopeless and not _is_tls(error):
                    await asyncio.sleep(backoff)
                    continue
                if isinstance(error, _NO_CONNECTION) and self._last_answer < began:
                    self._down = SourceDown(f"cannot reach {URL(url).origin()}: {reason}")
                    raise self._down from None
                raise SourceError(reason) from None
            if reply.status not in _PASSING_STATUSES:
                return reply
            if reply.status == 429 or reply.retry_after is not None:
                refusal = reply.status_line
                pause = backoff if reply.retry_after is None else reply.retry_after
                await self.throttler.back_off(pause, too_many=reply.status == 429)
            if not attempts_left or self._hopeless & {str(reply.status), responses[reply.status].lower()}:
                break
            if not (reply.retry_after or 0) > PATIENCE:
                await asyncio.sleep(backoff)
        raise SourceError(reply.status_line)

    async def _send_signed(self, request: Request, url: str) -> Reply:
        address = URL(url, encoded=True)
        origin = f"{address.scheme}://{address.raw_authority}"
        # Decided for each hop, so that credentials never follow a redirect to another origin.
        if not self._signer.signs(origin, request.url):
            return await self._send_once(request, address, origin, {})
        credentials = await self._signer.headers(origin)
        reply = await self._send_once(request, address, origin, credentials)
        if reply.status == 401 and self._signer.renew(origin, credentials):
            return await self._send_once(request, address, origin, await self._signer.headers(origin))
        return reply

    async def _send_once(self, request: Request, address: URL, origin: str, credentials: dict[str, str]) -> Reply:
        if self._down:
            raise self._down
        async with (
            self.throttler.turn(),
            self._session.request(
                request.method,
                address,
                headers={**(request.headers or {}), **credentials},
                data=request.body,
                proxy=self._proxy_for(origin),
                allow_redirects=False,
            ) as response,
        ):
            self._last_answer = time.monotonic()
            reply = Reply(str(address), response.status, response.headers)
            limit = request.limit_for(reply.media_type) if request.limit_for else request.max_bytes
            if response.status < 300 and limit != 0:
                reply.body = await _read(response, limit or self._query.max_bytes, reply)
            return reply

    def _describe(self, error: Exception) -> str:
        """Says what went wrong without quoting the request, which may hold a proxy's password."""
        if isinstance(error, TimeoutError):
            return f"timed out after {self._query.timeout / 1000:g} s"
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            cause = getattr(error.certificate_error, "verify_message", "not trusted")
            return f"its certificate was refused ({cause}); for a private authority, set caBundle or --ca-bundle"
        if isinstance(error, aiohttp.ClientHttpProxyError):
            return f"the proxy answered {error.status}"
        if isinstance(error, aiohttp.ClientConnectorError):
            plain = _is_tls(error) or isinstance(error, aiohttp.ClientConnectorDNSError) or not error.errno
            cause = error.strerror if plain else os.strerror(error.errno or 0)
            return f"{'proxy: ' * isinstance(error, aiohttp.ClientProxyConnectionError)}{cause or 'no connection'}"
        if isinstance(error, aiohttp.ClientPayloadError):
            return "the reply was cut short or damaged"
        if isinstance(error, aiohttp.ClientResponseError):
            return "the reply was not valid HTTP"
        return "the connection was dropped"


_NO_CONNECTION = (aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError)


def _is_tls(error: Exception) -> bool:
    return isinstance(error, aiohttp.ClientSSLError)


async def _read(response: aiohttp.ClientResponse, limit: int, reply: Reply) -> bytes:
    if (response.content_length or 0) > limit:
        raise BodyTooLarge(limit, reply)
    chunks, size = [], 0
    async for chunk in response.content.iter_any():  # Already decompressed, a bounded piece at a time.
        size += len(chunk)
        if size > limit:
            raise BodyTooLarge(limit, reply)
        chunks.append(chunk)
    return b"".join(chunks)
