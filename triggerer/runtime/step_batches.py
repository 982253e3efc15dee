"""Passes several tiny steps through one process with one wake-up each way, and lets none be held up by another.

The node sends a `StepBatch`, and one permit for each step but the first. After a step that printed nothing, the process
leaves its answer on a socket that wakes nobody, and takes a permit to go on. The node can stop a batch at any moment by
taking the permits itself. Their number then says which step is the last to start, also if the process hangs or is dead.
That step gets all the output, and answers in the usual way.
"""

import contextlib
import fcntl
import socket
import termios

from triggerer.runtime import messages
from triggerer.runtime.messages import Done

MOST_STEPS = 32
_LARGEST_ANSWER = 2048  # So that the socket holds those of a whole batch.
_NOTHING = bytes(4)


class BatchChannel:
    """The node's side. It keeps the process's end of the socket too. A parent is asked for forks on it."""

    def __init__(self) -> None:
        self.ours, self.theirs = socket.socketpair()

    def allow(self, steps: int) -> None:
        _drain(self.ours)  # A process that found no permit had left an answer too.
        self.ours.send(bytes(steps))

    def stop(self, allowed: int) -> list[Done]:
        """The answers of the steps before the last that started."""
        passed = allowed - len(_drain(self.theirs))
        return list(messages.Reader(Done).feed(_drain(self.ours)))[:passed]

    def close(self) -> None:
        self.ours.close()
        self.theirs.close()


def go_on(channel: socket.socket, output: int, answer: Done) -> bool:
    """The process's side: whether the answer is handed in, and the batch's next step may start."""
    with contextlib.suppress(OSError):
        frame = messages.frame(answer)
        if len(frame) <= _LARGEST_ANSWER and fcntl.ioctl(output, termios.FIONREAD, _NOTHING) == _NOTHING:
            channel.sendall(frame)
            return bool(channel.recv(1, socket.MSG_DONTWAIT))
    return False


def _drain(connection: socket.socket) -> bytes:
    try:
        return connection.recv(MOST_STEPS * _LARGEST_ANSWER, socket.MSG_DONTWAIT)
    except BlockingIOError:
        return b""
