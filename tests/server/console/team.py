"""A team of a test's own."""

import secrets


class Team:
    """Its `api` is a colleague of whoever is in the browser."""

    def __init__(self, server):
        self.name, self._server = f"team-{secrets.token_hex(3)}", server
        self.api = server.client(f"bob-{self.name}", "member", self.name)

    def token(self, role="member"):
        return self._server.token(f"{role}-{self.name}", role, self.name)

    def order(self, service, name, **attributes):
        body = {"name": name, "attributes": attributes}
        self.api.ok("POST", f"/services/{service}", json=body)
        return f"/inventory/{service}/{self.name}/{name}"

    def rested(self, service, name):
        return self.api.rested(f"/services/{service}/{name}")

    def settled(self, service, name, **attributes):
        """As `order`, once the instance rests."""
        route = self.order(service, name, **attributes)
        self.rested(service, name)
        return route

    def edit(self, service, name, values=None, remove=()):
        """Gives the instance once it rests."""
        body = {"set": values or {}, "remove": remove}
        self.api.ok("PATCH", f"/services/{service}/{name}", json=body)
        return self.rested(service, name)
