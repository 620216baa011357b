"""A stack's record, read and edited as any member of its home could."""

import base64
import json
import zlib

PART = "trueup_part_000"


def content_of(image):
    parts = (image[key] for key in sorted(image) if key.startswith("trueup_part_"))
    return unpacked("".join(parts))


def unpacked(text):
    return json.loads(zlib.decompress(base64.b64decode(text)))


def packed(content):
    return base64.b64encode(zlib.compress(json.dumps(content).encode())).decode()


def edit_record(api, edit):
    (image,) = api.records()
    content = content_of(image)
    edit(content)
    api.update("images", image["id"], **{PART: packed(content)})


def as_if_long_ago(request):
    """For a proxy: the cloud's clock has moved on, so that every lease has run out."""
    reply = request.forward()
    reply.headers["Date"] = "Fri, 01 Jan 2100 00:00:00 GMT"
    return reply
