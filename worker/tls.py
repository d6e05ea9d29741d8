"""The cluster's certificate. Dask runs code from whoever connects, so every connection must show it."""

import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

if TYPE_CHECKING:
    from distributed import Security

FILE = "cluster.pem"
VALID_DAYS = 100 * 365  # an expiry would only stop a lab's service one morning; replace the file to revoke


class Credentials(NamedTuple):
    """One self-signed certificate and its key, as PEM. Its holders can all run code on each other."""

    certificate: str
    key: str

    @classmethod
    def new(cls) -> "Credentials":
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "sdp cluster")])
        now = datetime.datetime.now(datetime.UTC)
        certificate = (
            x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(days=1))
            .not_valid_after(now + datetime.timedelta(days=VALID_DAYS))
            .sign(key, hashes.SHA256())
        )
        pem = serialization.Encoding.PEM
        secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        return cls(certificate.public_bytes(pem).decode(), secret.decode())

    @classmethod
    def read(cls, folder: Path) -> "Credentials":
        """From a folder whose `FILE` holds the certificate and then the key, or else `ValueError`."""
        certificate, end, key = (folder / FILE).read_text().partition("-----END CERTIFICATE-----\n")
        x509.load_pem_x509_certificate((certificate + end).encode())
        serialization.load_pem_private_key(key.encode(), None)
        return cls(certificate + end, key)

    def security(self) -> "Security":
        from distributed import Security

        roles = {
            f"tls_{role}_{part}": text
            for role in ("client", "scheduler", "worker")
            for part, text in (("cert", self.certificate), ("key", self.key))
        }
        return Security(require_encryption=True, tls_ca_file=self.certificate, **roles)
