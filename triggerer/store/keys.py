"""Encrypts triggers' arguments. The database says which key is in use, and a node may hold several."""

import asyncio
import contextlib
import hashlib
import os
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from triggerer.errors import UsageError
from triggerer.settings import Settings
from triggerer.store.database import Database
from triggerer.store.home import kept_secret
from triggerer.store.texts import TextCipher

_ID_BYTES, _NONCE_BYTES = 4, 12


class Keyring:
    """Sealed bytes are the key's id, a nonce, and AES-256-GCM text. What is searched is sealed by a `TextCipher`."""

    def __init__(self, secrets: str) -> None:
        self._ciphers: dict[bytes, AESGCM] = {}
        self._text_ciphers: dict[bytes, TextCipher] = {}
        for secret in filter(None, map(str.strip, secrets.split(","))):
            # Stretched, since people also choose keys by hand.
            derived = hashlib.pbkdf2_hmac("sha512", secret.encode(), b"triggerer secret key", 20_000)
            self._ciphers[derived[-_ID_BYTES:]] = AESGCM(derived[:32])
            self._text_ciphers[derived[-_ID_BYTES:]] = TextCipher(derived)
        if not self._ciphers:
            raise UsageError("TRIGGERER_SECRET_KEY holds no key; set it to a long random text")
        self.ids = [key_id.hex() for key_id in self._ciphers]
        self._active = next(iter(self._ciphers))
        self._by_mark = {cipher.mark: cipher for cipher in self._text_ciphers.values()}

    def activate(self, key_id: str) -> None:
        if key_id in self.ids:
            self._active = bytes.fromhex(key_id)

    def seal(self, plain: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return self._active + nonce + self._ciphers[self._active].encrypt(nonce, plain, None)

    def seal_text(self, text: bytes) -> bytes:
        return self._text_ciphers[self._active].seal(text)

    def unseal(self, sealed: bytes) -> bytes:
        """Raises KeyError for another key's bytes, and cryptography's InvalidTag for damaged ones."""
        if cipher := self._by_mark.get(sealed[:_ID_BYTES]):
            return cipher.unseal(sealed)
        start = _ID_BYTES + _NONCE_BYTES
        return self._ciphers[sealed[:_ID_BYTES]].decrypt(sealed[_ID_BYTES:start], sealed[start:], None)

    def skim(self, sealed: list[bytes], wanted: bytes) -> list[bytes]:
        """`TextCipher.skim`, for texts under any keys. One that cannot be read comes out empty."""
        for cipher in self._by_mark.values():
            if (texts := cipher.skim(sealed, wanted)) is not None:
                return texts
        texts = [b""] * len(sealed)
        for place, text in enumerate(sealed):  # Some are of 0.1.0, or a rotation is under way.
            with contextlib.suppress(KeyError, InvalidTag):
                texts[place] = self.unseal(text)
        return texts


async def open_keyring(database: Database, settings: Settings) -> Keyring:
    """This node's keys, which must include all that the database's rows may be encrypted with."""
    keyring = Keyring(settings.secret_key or kept_secret(settings.home_folder, "secret_key"))
    rows: list[Any] = []
    while not rows:  # Empty when another node registered its key at the same moment.
        rows = await database.insist("register_key", keyring.ids[0])
    for key_id, active in rows:
        if key_id not in keyring.ids:
            raise UsageError(
                "this database's triggers are encrypted with another secret key. Set TRIGGERER_SECRET_KEY to the same "
                "value on every node; if it was never set, copy it from the file secret_key under the first node's "
                "TRIGGERER_HOME. To change keys, see `triggerer db rotate-key --help`"
            )
        if active:
            keyring.activate(key_id)
    return keyring


async def rotate(database: Database, keyring: Keyring, lease: float) -> int:
    """Make the keyring's first key the one in use, and encrypt everything with it. Returns how many rows changed."""
    new = keyring.ids[0]
    if behind := [row[0] for row in await database.fetch("nodes_without_key", new)]:
        raise UsageError(f"restart these nodes with TRIGGERER_SECRET_KEY=NEW,OLD first: {', '.join(behind)}")
    await database.fetch("activate_key", new)
    keyring.activate(new)
    await asyncio.sleep(lease)  # By then each node has heard, with a heartbeat, or has lost its lease.
    changed, after = 0, -(2**63)
    while rows := await database.fetch("sealed_with_others", bytes.fromhex(new), after):
        places, ids, olds, abouts = zip(*rows, strict=True)
        specs = [spec and keyring.seal(keyring.unseal(spec)) for spec in olds]
        texts = [about and keyring.seal_text(keyring.unseal(about)) for about in abouts]
        await database.fetch("reseal", places, ids, olds, specs, texts)
        changed += len(rows)
        after = max((row["id"] for row in rows if row["place"] == "trigger"), default=after)
    await database.fetch("forget_old_keys")
    return changed
