"""Private authorities as people really make them, which curl accepts."""

import ipaddress
from datetime import UTC, datetime, timedelta

import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


def _certificate(name, key, issuer, issuer_key, extension):
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder(
            x509.Name.from_rfc4514_string(f"CN={issuer}"),
            x509.Name.from_rfc4514_string(f"CN={name}"),
            key.public_key(),
            x509.random_serial_number(),
            now - timedelta(days=1),
            now + timedelta(days=1),
        )
        .add_extension(extension, critical=False)
        .sign(issuer_key, hashes.SHA256())
        .public_bytes(PEM)
    )


def home_made(folder):
    """The files of a server and of its authority, which has no key usage and no key ids, as from `openssl req`."""
    root, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    secret = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "server.pem").write_bytes(secret + _certificate("server", key, "root", root, address))
    (folder / "ca.pem").write_bytes(_certificate("root", root, "root", root, x509.BasicConstraints(True, None)))
    return str(folder / "server.pem"), str(folder / "ca.pem")


def intermediate(folder):
    """The same, where the authority's file holds only the issuing authority, and not its root."""
    issuing = trustme.CA().create_child_ca()
    issuing.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    issuing.cert_pem.write_to_path(folder / "ca.pem")
    return str(folder / "server.pem"), str(folder / "ca.pem")


AUTHORITIES = [home_made, intermediate]
