"""A real nginx, with the configuration that the docs give."""

import re
import shutil
import socket
import subprocess
from pathlib import Path

from tests.support.servers import NotInstalled, _Server

_DOCS = Path(__file__).parents[2] / "docs" / "operations.md"
_TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
_SELF_SIGN = (
    "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key.pem -out cert.pem"
)


class Nginx(_Server):
    """Ends TLS for the server on a loopback port. Only ports and paths differ from the docs."""

    def __init__(self, server_port: int) -> None:
        if not shutil.which("nginx"):
            raise NotInstalled("nginx is not on PATH")
        super().__init__()
        self.url = f"https://127.0.0.1:{self.port}"
        subprocess.run(_SELF_SIGN.split(), cwd=self.folder, check=True, capture_output=True)
        site = re.findall(r"```nginx\n(.*?)```", _DOCS.read_text(), re.DOTALL)[0]
        for documented, here in [
            ("listen 443", f"listen 127.0.0.1:{self.port}"),
            ("127.0.0.1:8000", f"127.0.0.1:{server_port}"),
            ("/etc/tenfold", str(self.folder)),
        ]:
            assert documented in site
            site = site.replace(documented, here)
        folders = "".join(f"{kind}_temp_path {kind};" for kind in _TEMPORARY)
        (self.folder / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; events {}\n"
            f"http {{ access_log off; {folders}\n{site} }}"
        )

    def _launch(self, **options):
        command = ["nginx", "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]
        return subprocess.Popen(command, **options)

    def _answers(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
