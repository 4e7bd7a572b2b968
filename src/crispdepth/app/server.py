"""Serve the page to this machine alone."""

import os
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from crispdepth.errors import CrispdepthError, first_line

_HOST = "127.0.0.1"
_POLICY = "default-src 'self' blob: data: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'"
"""The browser fetches nothing from elsewhere, whatever Gradio's page asks for."""


def serve(port: int, model: str, device: str, announce: Callable[[str], None]) -> None:
    """Uploads and results live in a private folder, which goes when the server stops."""
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        raise CrispdepthError(f"port {port}: {first_line(error)}; give --port") from error
    with listener, tempfile.TemporaryDirectory(prefix="crispdepth-") as folder:
        for name in [key for key in os.environ if key.startswith("GRADIO_")]:
            del os.environ[name]  # they can share the page, or open folders to it
        os.environ |= {"GRADIO_ANALYTICS_ENABLED": "False", "GRADIO_TEMP_DIR": folder}
        import uvicorn

        port = listener.getsockname()[1]
        site = _site(Path(folder), port, model, device)
        announce(f"http://{_HOST}:{port}")
        config = uvicorn.Config(site, log_level="warning", timeout_graceful_shutdown=1)
        uvicorn.Server(config).run([listener])


def _site(folder: Path, port: int, model: str, device: str) -> Any:
    import gradio
    from fastapi import FastAPI, Request, Response

    from crispdepth.app.page import build_page

    site = FastAPI(openapi_url=None)
    hosts = {f"{name}:{port}" for name in (_HOST, "localhost")}

    @site.middleware("http")
    async def guard(request: Request, answer: Any) -> Response:
        """Other sites' pages are turned away, even under a name that resolves to this machine."""
        host, origin = (request.headers.get(name) for name in ("host", "origin"))
        if host not in hosts or origin not in (None, f"http://{host}"):
            return Response(status_code=403)
        response = await answer(request)
        response.headers["Content-Security-Policy"] = _POLICY
        return response

    return gradio.mount_gradio_app(
        site,
        build_page(folder, model, device),
        "",
        server_name=_HOST,
        server_port=port,
        footer_links=[],
        run_history=False,
        max_file_size="1gb",
        ssr_mode=False,
        enable_monitoring=False,
        mcp_server=False,
        theme=gradio.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
    )
