"""An image's bytes, from a file or a URL, in constant memory."""

import hashlib
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit

from trueup.model.errors import PermanentError
from trueup.model.resource import Fields
from trueup.openstack.image import checksums

_CHUNK = 1024 * 1024


def file_digest(path: str, algorithm: str = "sha256") -> str | None:
    try:
        status = Path(path).stat()
        return _digest(path, algorithm, status.st_size, status.st_mtime_ns)
    except (OSError, ValueError):
        return None


@lru_cache
def _digest(path: str, algorithm: str, size: int, changed: int) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


class Upload:
    """Sends nothing but a whole, correct image: an error breaks the stream off before its end."""

    def __init__(self, fields: Fields, report: Callable[[str], None]) -> None:
        self._fields = fields
        self._report = report
        self.sums: dict[str, str] = {}
        """Of what was sent, by algorithm. Glance has a SHA-512 of its own to compare with."""

    def __call__(self) -> Iterator[bytes]:
        expected, sent, shown = checksums.expected(self._fields), 0, ""
        names = ("sha256", "sha512", *expected)
        hashes = {name: hashlib.new(name, usedforsecurity=False) for name in names}
        for chunk, size in self._chunks():
            for each in hashes.values():
                each.update(chunk)
            yield chunk
            sent += len(chunk)
            progress = (
                f"{sent * 10 // size * 10}% of {size / 2**20:,.0f} MiB"
                if size
                else f"{sent // 2**27 * 128} MiB"
            )
            if progress != shown:
                self._report(f"uploaded {(shown := progress)}")
        self.sums = {name: each.hexdigest() for name, each in hashes.items()}
        for name, digits in expected.items():
            if self.sums[name] != digits:
                raise PermanentError(f"the image's {name} is {self.sums[name]}, not {digits}")

    def _chunks(self) -> Iterator[tuple[bytes, int]]:
        """Each with the size of the whole, or 0 if that is not known."""
        import requests  # late, like the rest of the client

        url = self._fields.get("url", "")
        try:
            if not url:
                with Path(self._fields["file"]).open("rb") as file:
                    size = Path(file.name).stat().st_size
                    yield from ((chunk, size) for chunk in iter(lambda: file.read(_CHUNK), b""))
                return
            with requests.get(
                url, stream=True, timeout=60, headers={"Accept-Encoding": "identity"}
            ) as reply:
                if not reply.ok:
                    raise PermanentError(
                        f"{urlsplit(url).hostname} answers with HTTP {reply.status_code}"
                    )
                size = int(reply.headers.get("Content-Length") or 0)
                yield from ((chunk, size) for chunk in reply.iter_content(_CHUNK))
        except requests.RequestException as error:
            # Its text repeats the URL, which may hold a password.
            message = (
                f"cannot download the image from {urlsplit(url).hostname}: {type(error).__name__}"
            )
            raise PermanentError(message) from None
        except OSError as error:
            raise PermanentError(f"cannot read {error.filename}: {error.strerror}") from None
