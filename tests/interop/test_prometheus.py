"""A real Prometheus on loopback, set up as docs/fleet.md says."""

import json
import re
import shutil
import subprocess
import urllib.parse
import urllib.request

from exports import TOKEN, Server
from support import BUILD, ROOT, free_port, wait_until

TOOLS = BUILD / "interop" / "prometheus" / "usr" / "bin"


def test_prometheus_finds_and_scrapes_each_session(tapline, puppet):
    server = Server(tapline)
    tapline.puppet(puppet).do("hold 10 100")
    tapline.puppet(shutil.copy(puppet, tapline.folder / 'a"b\\c\nd\udcff')).do("hold 3 7")
    subprocess.run([TOOLS / "promtool", "check", "metrics"], input=server.get("/metrics"), text=True, check=True)

    (tapline.folder / "token").write_text(TOKEN)
    config = re.search(r"```yaml\n(.*?)```", (ROOT / "docs" / "fleet.md").read_text(), re.DOTALL)[1]
    config = config.replace("127.0.0.1:7071", server.address).replace("/etc/prometheus/tapline-token", "token")
    (tapline.folder / "prometheus.yml").write_text("global: {scrape_interval: 1s}\n" + config)
    address = f"127.0.0.1:{free_port()}"
    tapline.spawn(
        *(TOOLS / "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"),
        *(f"--web.listen-address={address}", "--log.level=warn"),
    )

    def query(expression):
        url = f"http://{address}/api/v1/query?query={urllib.parse.quote(expression)}"
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
                rows = json.load(answer)["data"]["result"]
        except OSError:
            return None
        return len(rows) == 2 and {(row["metric"]["session"], row["metric"]["program"]): row["value"][1] for row in rows}

    assert wait_until(lambda: query("tapline_live_bytes")) == {("s1", "puppet"): "1000", ("s2", 'a"b\\c?d\ufffd'): "21"}
