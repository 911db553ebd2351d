"""What each request gets."""

import asyncio
from hmac import compare_digest
from time import perf_counter

import msgspec
import structlog
from aiohttp import HttpVersion11, web
from aiohttp.http import HttpProcessingError

from shoal.config import Settings
from shoal.http.openapi import KEY_HEADER, STATUSES, description
from shoal.kafka.live.core import LiveCore
from shoal.records.events import Refusal, RefusedError
from shoal.records.requests import Request, RequestReader

log = structlog.get_logger()

_JSON = {"Content-Type": "application/json"}
_FAILED = Refusal("failed", "The server failed, and has logged why")
_POSTS, _GETS = ("/predict", "/label"), ("/healthz", "/readyz", "/metrics", "/openapi.json")


class Routes:
    def __init__(self, settings: Settings, core: LiveCore) -> None:
        self._core, self._limits, self._loop = core, settings.serve, asyncio.get_running_loop()
        token = settings.serve.token
        self._token = token.get_secret_value().strip().encode() if token else None
        self._waiting: dict[asyncio.Future[bytes | Refusal], Request] = {}

    async def __call__(self, request: web.BaseRequest) -> web.Response:
        started = perf_counter()
        # It covers the answer's writing too, which a caller could hold up by not reading.
        deadline = self._loop.call_later(self._limits.client_timeout, self._drop, request)
        try:
            try:
                response = await self._respond(request)
                if request.method == "POST" and response.status < 400:
                    self._core.metrics.seconds.observe(perf_counter() - started)
            except RefusedError as error:
                response = self._refusal(*error.refusal)
            except Exception:
                log.exception("a request failed")
                response = self._refusal(*_FAILED)
            await response.prepare(request)
            await response.write_eof()
        except ConnectionError:
            pass
        finally:
            deadline.cancel()
        return response

    async def _respond(self, request: web.BaseRequest) -> web.Response:
        path, core = request.path, self._core
        if request.method != "POST" or path not in _POSTS:
            return self._get(request.method, path)
        self._admit(request)
        if path == "/label":
            taken = core.label(await self._read(request, core.follower.answerer.labels))
            return web.Response(body=b'{"accepted":%d}' % taken, status=202, headers=_JSON)
        asked, answer = await self._read(request, core.follower.answerer.events), self._loop.create_future()
        if not self._waiting:
            self._loop.call_soon(self._answer_all)
        self._waiting[answer] = asked
        if isinstance(body := await answer, Refusal):
            raise RefusedError(*body)
        return web.Response(body=body, headers=_JSON)

    def _answer_all(self) -> None:
        """The requests that arrived together make one batch. None waits for company."""
        waiting, self._waiting = self._waiting, {}
        try:
            results = self._core.predict([*waiting.values()])
        except Exception:
            log.exception("a batch failed")
            results = [_FAILED] * len(waiting)
        for answer, result in zip(waiting, results, strict=True):
            if not answer.done():
                answer.set_result(result)

    def _admit(self, request: web.BaseRequest) -> None:
        if self._token:
            scheme, _, given = request.headers.get("Authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not compare_digest(_bytes(given.strip()), self._token):
                raise RefusedError("unauthorized", "Send the token, as `Authorization: Bearer TOKEN`")
        elif "Origin" in request.headers and not self._limits.guarded_elsewhere:
            raise RefusedError("unauthorized", "Any web page could call loopback, so one needs serve.token")
        self._require_ready()

    async def _read(self, request: web.BaseRequest, reader: RequestReader) -> Request:
        headers, limit = request.headers, self._limits.max_body_bytes
        if "Expect" in headers and request.version == HttpVersion11 and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = bytearray()
        try:
            while len(body) <= limit and not request.content.at_eof():
                body += await request.content.readany()
        except TimeoutError:
            raise RefusedError("too_slow", "The body took longer than serve.client_timeout") from None
        except (ConnectionError, HttpProcessingError, web.RequestPayloadError):
            raise RefusedError("malformed", "The body was cut short, or its chunks are not valid") from None
        if len(body) > limit:
            raise RefusedError("too_large", f"The body is larger than serve.max_body_bytes, {limit}")
        key, mapped = headers.get(KEY_HEADER), reader.header_names
        found = {name: _bytes(headers[name]) for name in mapped if name in headers}
        return reader.request(bytes(body), _bytes(key) if key else None, found)

    def _drop(self, request: web.BaseRequest) -> None:
        if not request.content.is_eof():
            request.content.set_exception(TimeoutError())
        elif request.transport:
            self._core.metrics.refused.labels("too_slow").inc()
            request.transport.abort()

    def _get(self, method: str, path: str) -> web.Response:
        if path not in _GETS + _POSTS:
            raise RefusedError("not_found", f"There are only {', '.join(_POSTS + _GETS)}")
        if method not in ("GET", "HEAD") or path in _POSTS:
            allowed = "POST" if path in _POSTS else "GET, HEAD"
            response = self._refusal("not_found", f"{path} takes {allowed}")
            response.set_status(405)
            response.headers["Allow"] = allowed
            return response
        if path == "/openapi.json":
            return web.Response(
                body=msgspec.json.encode(description(self._core.clients.settings)), headers=_JSON
            )
        if path == "/readyz":
            self._require_ready()
        body = self._core.exposition() if path == "/metrics" else b"200 OK\n"
        return web.Response(body=body, content_type="text/plain", charset="utf-8")

    def _require_ready(self) -> None:
        if not self._core.is_ready:
            raise RefusedError("unavailable", "The model is still being restored")

    def _refusal(self, reason: str, detail: str) -> web.Response:
        self._core.metrics.refused.labels(reason).inc()
        body = msgspec.json.encode({"reason": reason, "detail": detail})
        response = web.Response(body=body, status=STATUSES[reason], headers=_JSON)
        if reason == "unauthorized":
            response.headers["WWW-Authenticate"] = "Bearer"
        if reason == "too_slow":
            response.force_close()
        return response


def _bytes(header: str) -> bytes:
    return header.encode(errors="surrogateescape")
