"""The server's folders are for its admins. Others get only a file's name in a message.

Messages are stored as text, and an admin needs them whole, so this is done on their way out.
"""

import json
import os
import re
from pathlib import Path
from typing import Any

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_MESSAGES = {"detail", "error", "message", "note", "position", "reason", "unreleased"}
_MESSAGES |= {"notes", "problems"}
_USERS_OWN = {"active", "after", "attributes", "before", "candidate", "outputs", "previous"}
_USERS_OWN |= {"resources", "schema", "value"}
_PART = r"[^\s/:('\"]{1,255}"


class FolderMask:
    """Takes out the folder of each position, and of each path that can be this machine's.

    A catalog's code and its libraries may name any file. What tells such a path from that of a
    URL is its first folder, which exists here.
    """

    def __init__(self, catalog: Path | None) -> None:
        tops = {each.name for each in Path("/").iterdir()} - {"dev"}  # /dev/vdb is a guest's
        absolute = rf"/+(?:{'|'.join(map(re.escape, tops))})/(?:{_PART}/)*"
        known = [re.escape(f"{each}/") for each in _own_folders(catalog)]
        own = rf"(?:{'|'.join(known) or '(?!)'})(?:{_PART}/)*"
        position = rf"/?(?:{_PART}/)+(?={_PART}:\d+:\d+(?!\w))"
        self._folder = re.compile(
            rf"(?<![\w.~/\]}}-])(?:{own}|(?<!http:)(?<!https:){absolute})|(?<![^\s'\"(]){position}"
        )

    def __call__(self, data: Any, key: str = "") -> Any:
        if isinstance(data, dict):
            return {k: item if k in _USERS_OWN else self(item, k) for k, item in data.items()}
        if isinstance(data, list):
            return [self(item, key) for item in data]
        return self._folder.sub("", data) if isinstance(data, str) and key in _MESSAGES else data


def _own_folders(catalog: Path | None) -> list[str]:
    """The longest first. These are found even with a space in them, which ends any other path."""
    named = (os.environ.get(name, "") for name in ("KUBECONFIG", "OS_CLIENT_CONFIG_FILE"))
    files = [catalog, *os.pathsep.join(named).split(os.pathsep)]
    folders = [Path.cwd(), Path.home(), *(Path(f).absolute().parent for f in files if f)]
    found = {str(each) for folder in folders for each in (folder, folder.resolve())}
    return sorted(found - {"/"}, key=len, reverse=True)


class MaskedFolders:
    """Applies the mask to each answer in JSON."""

    def __init__(self, app: ASGIApp, mask: FolderMask) -> None:
        self._app, self._mask = app, mask

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        held: list[Message] = []

        async def masking(message: Message) -> None:
            if message["type"] == "http.response.start":
                caller = scope.get("state", {}).get("caller")
                is_json = MutableHeaders(scope=message).get("content-type", "").endswith("json")
                if is_json and (caller.role != "admin" if caller else message["status"] >= 400):
                    return held.append(message)
            elif held:
                start = held.pop()
                if b"/" in message["body"]:
                    masked = self._mask(json.loads(message["body"]))
                    message["body"] = json.dumps(masked, separators=(",", ":")).encode()
                    MutableHeaders(scope=start)["content-length"] = str(len(message["body"]))
                await send(start)
            return await send(message)

        await self._app(scope, receive, masking)
