"""The progress bar, as Python calls it."""

import os
import pty
import subprocess
import sys

PROGRAM = "import croton as ct\nfor i in (1, 3): ct.data.show_progress('fit', i, 3, 'loss 2')"


def test_it_is_drawn_and_erased_only_on_a_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    terminal, device = pty.openpty()
    subprocess.run([sys.executable, "-c", PROGRAM], stderr=device, check=True)
    shown = os.read(terminal, 1000).decode()
    os.close(device)
    os.close(terminal)
    assert shown == f"\r\x1b[Kfit [{'#' * 10:30}] 1/3 loss 2\r\x1b[K"
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], stderr=subprocess.STDOUT) == b""
