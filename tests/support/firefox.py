"""The system's Firefox, driven through geckodriver. Playwright needs a Firefox of its own."""

import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx

from tests.support.servers import NotInstalled, _Server, free_port

_PATIENCE_SECONDS = 120


class Firefox(_Server):
    """A headless window that accepts any certificate. Elements are named by XPath, and awaited."""

    def __init__(self, downloads: Path) -> None:
        for program in ("geckodriver", "firefox-esr"):
            if not shutil.which(program):
                raise NotInstalled(f"{program} is not on PATH")
        super().__init__()
        self._downloads, self._session = downloads, None
        self._url = f"http://127.0.0.1:{self.port}"

    def _launch(self, **options):
        ports = ["--port", str(self.port), "--websocket-port", str(free_port())]
        return subprocess.Popen(["geckodriver", *ports, "--profile-root", self.folder], **options)

    def _answers(self) -> bool:
        with suppress(httpx.TransportError):
            return self._send("GET", "status")["ready"]
        return False

    def start(self) -> None:
        super().start()
        options = {
            "binary": str(Path(shutil.which("firefox-esr")).resolve()),
            "args": ["-headless"],
            "prefs": {
                "browser.download.folderList": 2,
                "browser.download.dir": str(self._downloads),
            },
        }
        wanted = {
            "acceptInsecureCerts": True,
            "timeouts": {"implicit": _PATIENCE_SECONDS * 1000},
            "moz:firefoxOptions": options,
        }
        reply = self._send("POST", "session", {"capabilities": {"alwaysMatch": wanted}})
        self._session = f"session/{reply['sessionId']}"

    def stop(self) -> None:
        try:
            if self._session:
                self._send("DELETE", self._session)
        finally:
            super().stop()

    def _send(self, method, path, body=None):
        url, timeout = f"{self._url}/{path}", 2 * _PATIENCE_SECONDS
        reply = httpx.request(method, url, json=body, timeout=timeout, trust_env=False)
        assert reply.is_success, f"{body}: {reply.json()['value']['message']}"
        return reply.json()["value"]

    def command(self, path, **body):
        """Sends one of WebDriver's commands, and gives its value."""
        return self._send("POST", f"{self._session}/{path}", body)

    def find(self, xpath):
        return self.command("element", using="xpath", value=xpath)

    def _act(self, xpath, action, **body):
        [element] = self.find(xpath).values()
        self.command(f"element/{element}/{action}", **body)

    def click(self, xpath):
        self._act(xpath, "click")

    def fill(self, label, text):
        self._act(f"{_labelled(label)}/input", "value", text=text)

    def choose(self, label, value):
        self.click(f"{_labelled(label)}//option[@value='{value}']")


def _labelled(label):
    return f"//label[normalize-space(text())='{label}']"
