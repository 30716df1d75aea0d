"""A Prometheus on loopback that scrapes replicas and evaluates the chart's alerts."""

import json

import requests

from tests.sandbox.manifests import CHART
from tests.sandbox.processes import free_port
from tests.sandbox.tools import program

ALERTS = CHART / "files/alerts.yaml"


class Prometheus:
    def __init__(self, processes, folder, replicas, rules=ALERTS):
        scrape = {"job_name": "driftstamp", "scheme": "https", "tls_config": {"insecure_skip_verify": True}}
        scrape["static_configs"] = [{"targets": [replica.url.removeprefix("https://") for replica in replicas]}]
        # As the ServiceMonitor has it, whose targets have a namespace too.
        scrape |= {
            "honor_labels": True,
            "relabel_configs": [{"target_label": "namespace", "replacement": "driftstamp"}],
        }
        settings = {"global": {"scrape_interval": "1s", "evaluation_interval": "1s"}, "scrape_configs": [scrape]}
        (folder / "prometheus.yaml").write_text(json.dumps(settings | {"rule_files": [str(rules)]}))
        self._address, self._processes, self._session = f"127.0.0.1:{free_port()}", processes, requests.Session()
        self._session.trust_env = False
        flags = [
            f"--config.file={folder}/prometheus.yaml",
            f"--storage.tsdb.path={folder}",
            f"--web.listen-address={self._address}",
        ]
        self._process = processes.spawn("prometheus", [program("prometheus"), *flags])

    def query(self, text):
        """The result, which is empty while Prometheus starts."""
        try:
            reply = self._get("query", query=text.replace("$__rate_interval", "1m"))
        except requests.ConnectionError:
            return []
        return reply.json()["data"]["result"] if reply.status_code != 503 else []

    def rules(self):
        return self._get("rules").json()["data"]["groups"][0]["rules"]

    def stop(self):
        self._processes.kill(self._process)

    def _get(self, path, **params):
        return self._session.get(f"http://{self._address}/api/v1/{path}", params=params, timeout=20)
