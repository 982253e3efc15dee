"""Encrypts short texts so that thousands can be decrypted in one call, as a search must.

A sealed text is a mark of its key, a BLAKE2b tag of the rest, a random IV, and AES-256-CBC blocks. A CBC block needs
only the one before it, so texts that are laid end to end decrypt as one. Only their lengths show without the key.
"""

import hashlib
import hmac
import os
import struct
from collections.abc import Sequence

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

_BLOCK, _MARK_BYTES = 16, 4
_HEAD = 2 * _BLOCK


class TextCipher:
    def __init__(self, secret: bytes) -> None:
        derived = hashlib.blake2b(secret, person=b"triggerer texts").digest()
        self.mark, self._tag_key = derived[:_MARK_BYTES], derived[_MARK_BYTES:32]
        # Setting a key up takes longer than a text does, so these are kept. Each text starts a chain of its own.
        cipher = Cipher(algorithms.AES(derived[32:]), modes.CBC(bytes(_BLOCK)))
        self._encrypt, self._decrypt = cipher.encryptor().update, cipher.decryptor().update

    def seal(self, text: bytes) -> bytes:
        """Line breaks fill its last block, so any that it ends with are lost."""
        body = self._encrypt(os.urandom(_BLOCK) + text + b"\n" * (-len(text) % _BLOCK))
        return self._head(body) + body

    def unseal(self, sealed: bytes) -> bytes:
        if not hmac.compare_digest(sealed[:_BLOCK], self._head(sealed[_BLOCK:])):
            raise InvalidTag
        return self._decrypt(sealed)[_HEAD:].rstrip(b"\n")

    def skim(self, sealed: list[bytes]) -> Sequence[bytes] | None:
        """The texts with their filling, unless some are not this key's. No tag is checked, so show none of them."""
        sizes = list(map(len, sealed))
        layouts = {size: f"{_HEAD}x{size - _HEAD}s" for size in set(sizes)}
        is_ours = min(sealed).startswith(self.mark) and max(sealed).startswith(self.mark)
        if not is_ours or any(size % _BLOCK or size < _HEAD for size in layouts):
            return None
        return struct.Struct("".join(map(layouts.__getitem__, sizes))).unpack(self._decrypt(b"".join(sealed)))

    def _head(self, body: bytes) -> bytes:
        return self.mark + hashlib.blake2b(body, key=self._tag_key, digest_size=_BLOCK - _MARK_BYTES).digest()
