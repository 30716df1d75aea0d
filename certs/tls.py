"""A TLS context whose certificate can change while it serves."""

import ssl
import tempfile
from datetime import UTC, datetime, timedelta

from cryptography import x509

from certs.material import new_authority


class ServingContext:
    def __init__(self, client_ca_file: str = "") -> None:
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.minimum_version = ssl.TLSVersion.TLSv1_2
        if client_ca_file:
            # The kubelet's probes bring no certificate, so each route decides whether it needs one.
            self.context.verify_mode = ssl.CERT_OPTIONAL
            self.context.load_verify_locations(client_ca_file)
        self._loaded = b""
        # Liveness must answer before the real certificate is there.
        placeholder = new_authority(datetime.now(UTC), timedelta(days=1))
        self.load(placeholder.certificate_pem, placeholder.key_pem)
        self.expires: datetime | None = None

    def load(self, certificate: bytes, key: bytes) -> bool:
        """Serve this pair from the next handshake on. Whether it is a new one."""
        if certificate == self._loaded:
            return False
        with tempfile.NamedTemporaryFile() as file:
            file.write(certificate + b"\n" + key)
            file.flush()
            # A pair that doesn't match would leave the live context with half of it.
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(file.name)
            self.context.load_cert_chain(file.name)
        self._loaded = certificate
        self.expires = x509.load_pem_x509_certificates(certificate)[0].not_valid_after_utc
        return True
