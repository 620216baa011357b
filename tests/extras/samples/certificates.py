"""A self-signed certificate, as Octavia takes it."""

import datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import pkcs12


def certificate(host):
    """With its key as PKCS#12, and alone as PEM."""
    key, name = rsa.generate_private_key(65537, 2048), x509.Name.from_rfc4514_string(f"CN={host}")
    now = datetime.datetime.now(datetime.UTC)
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, now, now + datetime.timedelta(1)
    )
    signed = builder.sign(key, hashes.SHA256())
    bundle = pkcs12.serialize_key_and_certificates(
        None, key, signed, None, serialization.NoEncryption()
    )
    return bundle, signed.public_bytes(serialization.Encoding.PEM).decode()
