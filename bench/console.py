"""Opening the console's inventory with 10,000 instances, against 100. The limit is 1.5 times."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser

from bench.claims_race import race
from bench.updates import updating
from tests.harness.workspace import Workspace
from tests.server.console.browser import Tab, chromium
from tests.server.running import Server
from trueup.store.database import Database

FEW, MANY, ROUNDS, LIMIT = 100, 10_000, 20, 1.5
VIEWS = {"by name": "", "newest first": "?sort=-updated", "active ones": "?phase=active"}
CATALOG = """
    from trueup.services import Service

    class Record(Service):
        note: str = ""
"""
# Waits inside the page, since Playwright's own waiting backs off in steps of 100 ms and more.
ROWS_ARE_DRAWN = """async () => {
    while (document.querySelectorAll("tbody tr").length < 50)
        await new Promise(requestAnimationFrame);
}"""


@contextmanager
def console(browser: Browser, count: int) -> Iterator[Tab]:
    """A tab that is signed in to a server with this many instances."""
    with tempfile.TemporaryDirectory() as folder:
        work, url = Workspace(folder), f"sqlite:///{folder}/trueup.db"
        work.write("catalog.py", CATALOG)
        with Database(url) as database:
            updating(database, count)
        with Server(work, "catalog.py", db=url) as server:
            tab = Tab(browser, server.url)
            tab.go("/catalog")
            tab.sign_in(server.token("ann", "viewer"))
            yield tab
            assert not tab.errors, tab.errors
            tab.context.close()


def opening(tab: Tab, view: str) -> Callable[[int], None]:
    def open_inventory(round: int) -> None:
        # A new query makes it a load of the whole page, not a move inside it.
        tab.page.goto(f"{tab.url}/?{round}#/inventory{view}", wait_until="commit")
        tab.page.evaluate(ROWS_ARE_DRAWN)

    return open_inventory


def main() -> None:
    print(f"{'The inventory, with this many instances':40} {FEW:10,} {MANY:10,}")
    with chromium() as browser, console(browser, FEW) as few, console(browser, MANY) as many:
        ratios = [
            race(title, opening(few, view), opening(many, view), ROUNDS)
            for title, view in VIEWS.items()
        ]
    sys.exit(f"over the limit of {LIMIT}x" if max(ratios) > LIMIT else 0)


if __name__ == "__main__":
    main()
