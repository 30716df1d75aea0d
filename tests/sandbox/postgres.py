"""A PostgreSQL server on loopback, with TLS and the roles that docs/archive.md describes."""

import os
import re
import secrets
import shutil
import signal
import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import quote

from certs.material import new_authority, new_leaf
from tests.sandbox.api import run
from tests.sandbox.driftstamp import COMMAND
from tests.sandbox.processes import Processes, free_port, wait
from tests.sandbox.tools import ROOT, program

# PostgreSQL refuses to run as root.
_UNPRIVILEGED = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}


class Postgres:
    def __init__(self, home):
        self.home, self.port, self._processes = home, free_port(), Processes(home)
        self.password, self.ca_file = f"p@ss/{secrets.token_hex(8)}", home / "ca.crt"
        self._prefix = Path(program("postgres")).parents[1]

    def install(self):
        now, year = datetime.now(UTC), timedelta(days=365)
        authority = new_authority(now, year)
        leaf = new_leaf(authority, ["127.0.0.1"], now, year)
        files = {"ca.crt": authority.certificate_pem, "tls.crt": leaf.certificate_pem, "tls.key": leaf.key_pem}
        files |= {"password": self.password.encode(), "hba.conf": b"hostssl all all 127.0.0.1/32 scram-sha-256"}
        for name, content in files.items():
            (self.home / name).write_bytes(content)
            (self.home / name).chmod(0o600)
        if _UNPRIVILEGED:
            for path in (self.home, *self.home.iterdir()):
                os.chown(path, _UNPRIVILEGED["user"], _UNPRIVILEGED["group"])
            # The clone may be in a folder that only root can enter.
            skipped = shutil.ignore_patterns("*.a", "include", "doc")
            self._prefix = shutil.copytree(self._prefix, self.home / "programs", symlinks=True, ignore=skipped)
        flags = ["--username=owner", "--pwfile=password", "--no-sync", "--encoding=UTF8", "--locale=C"]
        run([self._prefix / "bin/initdb", *flags, "data"], cwd=self.home, env={"TZ": "GMT"}, **_UNPRIVILEGED)

    def start(self):
        settings = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": "", "fsync": "off"}
        settings |= {"ssl": "on", "ssl_cert_file": "../tls.crt", "ssl_key_file": "../tls.key"}
        settings["hba_file"] = self.home / "hba.conf"
        argv = [self._prefix / "bin/postgres", "-Ddata", *(f"--{name}={value}" for name, value in settings.items())]
        self._process = self._processes.spawn("postgres", argv, **_UNPRIVILEGED)
        wait("PostgreSQL", lambda: self._psql("SELECT 1", "owner", "postgres").returncode == 0, 30)

    def stop(self):
        """Without a checkpoint or a goodbye, as in a crash."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait(30)

    def new_archive(self, database):
        """Set a database up as the docs say."""
        self.sql(f"CREATE DATABASE {database}", database="postgres")
        run([COMMAND, "migrate", "--archive", self.url("owner", database)])
        roles = re.search(r"```sql\n(CREATE ROLE.*?)```", (ROOT / "docs/archive.md").read_text(), re.DOTALL)[1]
        if self.sql("SELECT 1 FROM pg_roles WHERE rolname = 'driftstamp_writer'", database=database):
            roles = re.sub("CREATE ROLE.*", "", roles)
        self.sql(roles.replace("'...'", f"'{self.password}'"), database=database)

    def url(self, role, database):
        address = f"{role}:{quote(self.password, safe='')}@127.0.0.1:{self.port}/{database}"
        return f"postgresql://{address}?sslmode=verify-full&sslrootcert={self.ca_file}"

    def url_file(self, database, role="driftstamp_writer"):
        (file := self.home / f"{database}.url").write_text(self.url(role, database) + "\n")
        return str(file)

    def sql(self, text, role="owner", *, database):
        """The rows of the last statement, each a list of texts."""
        done = self._psql(text, role, database)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return [line.split("\t") for line in done.stdout.splitlines()]

    def _psql(self, text, role, database):
        flags = [
            "--no-psqlrc",
            "--quiet",
            "--tuples-only",
            "--no-align",
            "--field-separator=\t",
            "--set=ON_ERROR_STOP=1",
        ]
        return run([self._prefix / "bin/psql", *flags, self.url(role, database)], text, check=False)


@contextmanager
def postgres():
    with tempfile.TemporaryDirectory(prefix="driftstamp-postgres-") as folder:
        server = Postgres(Path(folder))
        server.install()
        server.start()
        try:
            yield server
        finally:
            server.stop()
