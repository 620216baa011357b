"""Adds up what the campaigns did, for the end of pytest's report."""

from collections import Counter, defaultdict


def pytest_terminal_summary(terminalreporter):
    totals = defaultdict(Counter)
    for outcome in ("passed", "failed"):
        for report in terminalreporter.getreports(outcome):
            for name, tally in report.user_properties:
                if name.startswith("chaos"):
                    totals[name].update({f"seeds {outcome}": 1, **tally})
    for name, total in sorted(totals.items()):
        terminalreporter.section(name)
        for what, count in sorted(total.items()):
            terminalreporter.line(f"{count:7} {what}")
