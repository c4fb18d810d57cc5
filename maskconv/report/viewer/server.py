"""The viewer's addresses, and the server that only this computer can reach."""

from __future__ import annotations

import json
import os
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from typing import Any, TypeVar

import flask
import msgspec
from werkzeug.serving import WSGIRequestHandler, make_server

from maskconv.options import bad_option
from maskconv.report import comparison, page, page_comparison
from maskconv.report.slices import Focus
from maskconv.report.viewer import answers, choosing, drawing
from maskconv.report.viewer.catalog import Catalog, Entry
from maskconv.report.viewer.choosing import Query

USUAL_PORT = 8642  # A browser keeps the marks by port, so they last if the port stays the same.
_LOOPBACK = "127.0.0.1"
# With any port, since an SSH tunnel may have another on its near end.
_HOSTS = (_LOOPBACK, "localhost", "[::1]")
_TYPES = {".js": "text/javascript", ".css": "text/css"}  # Windows' registry may say otherwise.
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; "
    "style-src 'self' 'unsafe-inline'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_MOST_CARDS = 500
_DRAWN_AT_ONCE = 2  # So large masks cannot fill the memory.


Body = TypeVar("Body")


class _Cards(msgspec.Struct):
    query: Query
    ids: list[int]


def application(catalog: Catalog, token: str) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    routes = flask.Blueprint("viewer", __name__, url_prefix="/<token>")
    templates = page.environment()
    parts = _static_files()
    small_pictures = threading.Semaphore(_DRAWN_AT_ONCE)
    large_pictures = threading.Semaphore(_DRAWN_AT_ONCE)

    @app.before_request
    def guard() -> None:
        """Any web page can send requests to this computer, and any of its users."""
        host = flask.request.headers.get("Host", "").lower()
        if host not in _HOSTS and host.rpartition(":")[0] not in _HOSTS:
            flask.abort(403, "Open this page as 127.0.0.1 or localhost.")
        given = (flask.request.view_args or {}).pop("token", flask.request.path.split("/")[1])
        if not secrets.compare_digest(given.encode(errors="replace"), token.encode()):
            flask.abort(403, "Open the whole address that `maskconv view` has printed.")

    @app.after_request
    def with_headers(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    def entry_at(number: int) -> Entry:
        if number not in range(len(catalog.entries)):
            flask.abort(404)
        return catalog.entries[number]

    @routes.get("/")
    def index() -> str:
        paths = [catalog.source.path, *([catalog.plan.other.path] if catalog.plan else [])]
        folder = os.path.abspath(catalog.source.path)
        return templates.get_template("viewer.html").render(paths=paths, folder=folder)

    @routes.get("/static/<name>")
    def static(name: str) -> flask.Response:
        if name not in parts:
            flask.abort(404)
        return flask.Response(parts[name], mimetype=_TYPES[os.path.splitext(name)[1]])

    @routes.get("/progress")
    def progress() -> flask.Response:
        return _json(answers.progress(catalog))

    @routes.get("/overview")
    def overview() -> flask.Response:
        return _json(answers.overview(catalog))

    @routes.get("/scores")
    def scores() -> str:
        if catalog.plan is None or catalog.comparison is None:
            flask.abort(404)
        return templates.get_template("viewer_scores.html").render(
            comparison=catalog.comparison,
            said=comparison,
            scores=comparison.scores(catalog.comparison),
            colors=page_comparison.colors_of(catalog.plan),
            matrix=comparison.matrix(catalog.comparison),
        )

    @routes.post("/list")
    def listed() -> flask.Response:
        return _json(choosing.chosen(catalog, _body(Query)))

    @routes.post("/lines")
    def lines() -> flask.Response:
        numbers = choosing.chosen(catalog, _body(Query))
        return _json([choosing.line_of(catalog, catalog.entries[number]) for number in numbers])

    @routes.post("/cards")
    def cards() -> flask.Response:
        asked = _body(_Cards)
        numbers = [number for number in asked.ids[:_MOST_CARDS] if entry_at(number)]
        return _json([answers.card(catalog, number, asked.query) for number in numbers])

    @routes.get("/items/<int:number>")
    def item(number: int) -> flask.Response:
        entry_at(number)
        asked = flask.request.args
        focus = Focus(asked.get("slice", type=int), index=asked.get("label", type=int))
        with large_pictures:
            return _json(answers.item(catalog, number, focus))

    @routes.get("/thumbnails/<int:number>")
    def thumbnail(number: int) -> flask.Response:
        asked = flask.request.args
        show = asked.get("show", "truth")
        label = asked.get("label", type=int)
        with small_pictures:
            data = drawing.thumbnail(catalog, entry_at(number), show, label)
        headers = {"Cache-Control": "private, max-age=60"}
        return flask.Response(data, mimetype="image/jpeg", headers=headers)

    app.register_blueprint(routes)
    return app


def _static_files() -> dict[str, bytes]:
    report = files("maskconv.report")
    shared = [report / "page_parts" / name for name in ("shared.css", "shared.js")]
    own = (report / "viewer" / "static").iterdir()
    return {file.name: file.read_bytes() for file in (*shared, *own)}


def _json(answer: object) -> flask.Response:
    return flask.Response(json.dumps(answer, separators=(",", ":")), mimetype="application/json")


def _body(kind: type[Body]) -> Body:
    try:
        return msgspec.convert(flask.request.get_json(), kind)
    except msgspec.ValidationError as error:
        flask.abort(400, str(error))


class _Quiet(WSGIRequestHandler):
    def log(self, *_: Any) -> None:
        """Each picture would be a line in the terminal."""


def _listening(port: int | None) -> socket.socket:
    try:
        return socket.create_server((_LOOPBACK, USUAL_PORT if port is None else port), backlog=128)
    except (OSError, OverflowError) as error:
        if port is None:
            return _listening(0)
        hint = "Give another --port from 1024 to 65535, or leave it out."
        raise bad_option(f"--port {port} cannot be used: {error}", hint) from None


@contextmanager
def serving(catalog: Catalog, port: int | None) -> Iterator[str]:
    """It gives the page's address, and answers in threads of its own."""
    token = secrets.token_hex(16)
    app = application(catalog, token)
    with _listening(port) as listener:
        server = make_server(
            _LOOPBACK, 0, app, threaded=True, request_handler=_Quiet, fd=listener.fileno()
        )
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield f"http://{_LOOPBACK}:{listener.getsockname()[1]}/{token}/"
        finally:
            server.shutdown()
