"""The keys and certificates that are kept in the Secret."""

import ipaddress
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

# Certificates start early, for an API server whose clock is behind.
_BACKDATE = timedelta(minutes=5)

Key = ec.EllipticCurvePrivateKey


class CorruptError(ValueError):
    """The Secret does not hold usable material."""


@dataclass(frozen=True)
class Issued:
    certificate: x509.Certificate
    key: Key

    @property
    def made(self) -> datetime:
        return self.certificate.not_valid_before_utc + _BACKDATE

    @property
    def expires(self) -> datetime:
        return self.certificate.not_valid_after_utc

    @property
    def certificate_pem(self) -> bytes:
        return self.certificate.public_bytes(serialization.Encoding.PEM)

    @property
    def key_pem(self) -> bytes:
        return self.key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )


@dataclass(frozen=True)
class Material:
    # Earlier CAs, which stay trusted until they expire.
    retired: tuple[x509.Certificate, ...]
    authority: Issued
    leaf: Issued

    @property
    def bundle(self) -> bytes:
        retired = (certificate.public_bytes(serialization.Encoding.PEM) for certificate in self.retired)
        return b"".join(retired) + self.authority.certificate_pem

    def to_data(self) -> dict[str, bytes]:
        return {
            "ca.crt": self.bundle,
            "ca.key": self.authority.key_pem,
            "tls.crt": self.leaf.certificate_pem,
            "tls.key": self.leaf.key_pem,
        }

    @classmethod
    def from_data(cls, data: Mapping[str, bytes]) -> "Material":
        try:
            *retired, newest = x509.load_pem_x509_certificates(data["ca.crt"])
            leaf = _pair(x509.load_pem_x509_certificate(data["tls.crt"]), data["tls.key"])
            authority = _pair(newest, data["ca.key"])
        except (KeyError, ValueError, TypeError, UnsupportedAlgorithm) as error:
            raise CorruptError(f"{type(error).__name__}: {error}") from None
        if not any(is_issued_by(leaf.certificate, ca) for ca in (*retired, newest)):
            raise CorruptError("no CA in ca.crt issued tls.crt")
        return cls(tuple(retired), authority, leaf)


def is_issued_by(certificate: x509.Certificate, authority: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(authority)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True


def names_in(certificate: x509.Certificate) -> set[str]:
    return {
        str(name.value)
        for extension in certificate.extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for name in extension.value
    }


def new_authority(now: datetime, lifetime: timedelta) -> Issued:
    key = ec.generate_private_key(ec.SECP256R1())
    name = _name(f"driftstamp CA {x509.random_serial_number() % 16**8:08x}")
    usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)  # signs, and signs certificates
    builder = (
        _builder(name, name, key, now, now + lifetime)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(usage, critical=True)
    )
    return Issued(builder.sign(key, hashes.SHA256()), key)


def new_leaf(
    authority: Issued,
    names: Sequence[str],
    now: datetime,
    lifetime: timedelta,
    usage: x509.ObjectIdentifier = ExtendedKeyUsageOID.SERVER_AUTH,
) -> Issued:
    key = ec.generate_private_key(ec.SECP256R1())
    expires = min(now + lifetime, authority.expires)
    builder = (
        _builder(_name(names[0][:64]), authority.certificate.subject, key, now, expires)
        .add_extension(x509.SubjectAlternativeName(map(_general_name, names)), critical=False)
        .add_extension(x509.ExtendedKeyUsage([usage]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.key.public_key()), critical=False)
    )
    return Issued(builder.sign(authority.key, hashes.SHA256()), key)


def _builder(
    subject: x509.Name, issuer: x509.Name, key: Key, now: datetime, expires: datetime
) -> x509.CertificateBuilder:
    return x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number(), now - _BACKDATE, expires
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _general_name(name: str) -> x509.GeneralName:
    return x509.IPAddress(ipaddress.ip_address(name)) if name.replace(".", "").isdigit() else x509.DNSName(name)


def _pair(certificate: x509.Certificate, key_pem: bytes) -> Issued:
    key = serialization.load_pem_private_key(key_pem, None)
    if not isinstance(key, Key) or key.public_key() != certificate.public_key():
        raise ValueError("a key does not belong to its certificate")
    return Issued(certificate, key)
