"""Encrypts short texts so that thousands can be decrypted in one call, as a search must.

A sealed text is a mark of its key, a BLAKE2b tag of the rest, a random IV, and AES-256-CBC blocks. A CBC block needs
only the one before it, so texts that are laid end to end decrypt as one. Only their lengths show without the key.
"""

import hashlib
import hmac
import itertools
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

_BLOCK, _MARK_BYTES = 16, 4
_HEAD = 2 * _BLOCK
# ASCII goes to lower case. Of any other character, only the length of its UTF-8 is left.
_CASELESS = bytes(range(128)).lower() + b"\x80" * 64 + b"\xc0" * 64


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

    def skim(self, sealed: list[bytes], wanted: bytes) -> list[bytes] | None:
        """The texts with their filling, to search and not to show: no tag is checked.

        The list is empty if none can hold `wanted` in any letter case. None means that some are not this key's.
        """
        joined = b"".join(sealed)
        if len(joined) % _BLOCK or not (min(sealed).startswith(self.mark) and max(sealed).startswith(self.mark)):
            return None
        if wanted.translate(_CASELESS) not in (plain := self._decrypt(joined)).translate(_CASELESS):
            return []
        ends = itertools.pairwise(itertools.accumulate(map(len, sealed), initial=0))
        return [plain[start + _HEAD : end] for start, end in ends]

    def _head(self, body: bytes) -> bytes:
        return self.mark + hashlib.blake2b(body, key=self._tag_key, digest_size=_BLOCK - _MARK_BYTES).digest()
