"""What those who are no admins are told of the server's files."""

from pathlib import Path

import pytest

from trueup.server.api.file_paths import FolderMask


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Permission denied: '/var/lib/firewall/300'", "Permission denied: '300'"),
        ("invalid path: /etc/ssl/private/ca.pem.", "invalid path: ca.pem."),
        ("cacert=/etc/openstack/ca.pem, [/usr/lib/x.so]", "cacert=ca.pem, [x.so]"),
        ("cannot open sqlite:////var/lib/cmdb.db", "cannot open sqlite:cmdb.db"),
        ("/srv/our cloud/catalog.py:3:1: no", "catalog.py:3:1: no"),
        ("PUT /v2.0/networks/1: 10.0.0.0/24 on /dev/vdb", None),
        ("http://etc/a and https://example.org/etc/a and lan/etc/a", None),
    ],
)
def test_a_message_names_no_folder_of_the_server(message, shown):
    mask = FolderMask(Path("/srv/our cloud/catalog.py"))
    for key in ("error", "problems"):
        assert mask({key: [message]}) == {key: [shown or message]}
