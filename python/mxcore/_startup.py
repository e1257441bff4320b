"""Ctrl-C while the `mxcore` command is still importing the package, before its `main` can catch anything.

Importing this module lets that signal end the command without a traceback. Any other program keeps its handler.
"""

import os
import signal
import sys
import threading


def _is_the_command() -> bool:
    program = sys.argv[0] if sys.argv else ""
    # While Python looks for the module of -m, only the original words have its name.
    if program == "-m" and len(sys.orig_argv) >= len(sys.argv):
        return sys.orig_argv[-len(sys.argv)] in ("mxcore", "-mmxcore")
    return os.path.basename(program) == "mxcore"


_ENDS_AT_ONCE = (
    _is_the_command()
    and threading.current_thread() is threading.main_thread()
    and signal.getsignal(signal.SIGINT) is signal.default_int_handler
)
if _ENDS_AT_ONCE:
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def raise_interrupts() -> None:
    """From now on Ctrl-C is a KeyboardInterrupt again."""
    if _ENDS_AT_ONCE:
        signal.signal(signal.SIGINT, signal.default_int_handler)
