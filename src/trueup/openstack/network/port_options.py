"""What a port tells its DHCP server and its network driver."""

from typing import Annotated

from pydantic import Field

from trueup.model.graph import Raw
from trueup.model.resource import Fields, Model

PROFILE = "binding:profile"
# Nova writes these into the profile of a port that it plugs in.
_NOVAS_KEYS = frozenset(
    [
        "allocation",
        "arq_uuid",
        "card_serial_number",
        "device_mac_address",
        "migrating_to",
        "os_vif_delegation",
        "pci_slot",
        "pci_vendor_info",
        "pf_mac_address",
        "physical_network",
        "vf_num",
    ]
)


class DhcpOption(Model):
    """An option that DHCP gives to this port alone."""

    name: str
    """Such as `bootfile-name`, `mtu` or `67`."""
    value: str
    """As the DHCP server spells it."""
    ip_version: Annotated[int, Field(ge=4, le=6, multiple_of=2)] = 4
    """4 or 6."""


def decode(raw: Raw) -> Fields:
    fields: Fields = {}
    if "extra_dhcp_opts" in raw:
        fields["dhcp_options"] = [
            {"name": o["opt_name"], "value": o["opt_value"], "ip_version": o["ip_version"]}
            for o in raw["extra_dhcp_opts"]
        ]
    if PROFILE in raw:  # for admins only
        profile = raw[PROFILE] or {}
        fields["binding_profile"] = {k: v for k, v in profile.items() if k not in _NOVAS_KEYS}
    return fields


def encode(fields: Fields, raw: Raw) -> Raw:
    """Neutron merges the options, and replaces the profile."""
    body: Raw = {}
    if "dhcp_options" in fields:
        held = decode(raw).get("dhcp_options", ())
        options = dict.fromkeys((o["name"], o["ip_version"]) for o in held)
        options |= {(o["name"], o["ip_version"]): o["value"] for o in fields["dhcp_options"]}
        body["extra_dhcp_opts"] = [
            {"opt_name": name, "ip_version": version, "opt_value": value}
            for (name, version), value in options.items()
        ]
    if "binding_profile" in fields:
        profile = (raw.get(PROFILE) or {}) | fields["binding_profile"]
        body[PROFILE] = {key: value for key, value in profile.items() if value is not None}
    return body
