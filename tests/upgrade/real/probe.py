"""Datagrams from outside to a guest and back, a hundred a second."""

import socket
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise

from tests.upgrade.bed.cloud import eventually, repeating

PORT = 7
RECONNECT_AFTER = 100


class Probe:
    """After a second of silence it takes a new source port, as a client would reconnect.

    A flow that reaches a moved router before its NAT rules do is remembered as one without NAT,
    for as long as it goes on.
    """

    def __init__(self, running, outside, guest, address):
        self._outside, self._target = outside, (address, PORT)
        self._sockets = running.enter_context(ExitStack())
        self._sent, self._answered = [], set()
        self.gaps = {}
        """By name of a `watch`, its longest time without an answer. 0 if nothing was lost."""
        self._listen(guest, PORT, lambda own, data, sender: own.sendto(data, sender))
        self._connect()
        running.enter_context(repeating(self._send, 0.01))

    @contextmanager
    def watch(self, name):
        """Packets must flow before and after."""
        first = self._steady()
        yield
        last = self._steady()
        answered = [number for number in range(first, last + 1) if number in self._answered]
        around_losses = [(a, b) for a, b in pairwise(answered) if b > a + 1]
        self.gaps[name] = max((self._sent[b] - self._sent[a] for a, b in around_losses), default=0)
        lost = last + 1 - first - len(answered)
        print(f"{name}: lost {lost} of {last + 1 - first}, longest gap {self.gaps[name]:.2f} s")

    def _steady(self):
        """The number of the last of 200 new datagrams in a row that were answered."""
        start = len(self._sent)

        def run_end():
            end = max(self._answered.copy(), default=0)
            is_whole = end - 200 >= start and self._answered.issuperset(range(end - 200, end))
            return end if is_whole else None

        return eventually(run_end, 300, 0.5)

    def _send(self):
        number = len(self._sent)
        if number - self._last_sign > RECONNECT_AFTER:
            self._connect()
        self._sent.append(time.monotonic())
        with suppress(BlockingIOError):  # while nobody answers for the address
            self._client.sendto(str(number).encode(), socket.MSG_DONTWAIT, self._target)

    def _connect(self):
        self._last_sign = len(self._sent)
        self._client = self._listen(self._outside, 0, self._note)

    def _note(self, own, data, sender):
        self._answered.add(int(data))
        self._last_sign = len(self._sent)

    def _listen(self, node, port, handle):
        with node.entered():
            own = socket.socket(type=socket.SOCK_DGRAM)
        self._sockets.enter_context(own).bind(("", port))

        def serve():
            with suppress(OSError):  # it is closed
                while True:
                    handle(own, *own.recvfrom(64))

        threading.Thread(target=serve, daemon=True).start()
        return own
