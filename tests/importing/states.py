"""State files as Terraform writes them, with only what the tests need."""


def resource(address, *instances, module=None, mode="managed"):
    type, name = address.split(".")
    provider = 'provider["registry.opentofu.org/terraform-provider-openstack/openstack"]'
    stored = {"mode": mode, "type": type, "name": name, "provider": provider}
    return stored | {"instances": [*instances]} | ({"module": module} if module else {})


def instance(index=None, sensitive=(), **attributes):
    paths = [[{"type": "get_attr", "value": name}] for name in sensitive]
    stored = {"schema_version": 0, "attributes": attributes, "sensitive_attributes": paths}
    return stored | ({} if index is None else {"index_key": index})


def state(*resources, **outputs):
    return {"version": 4, "serial": 1, "outputs": outputs, "resources": [*resources]}
