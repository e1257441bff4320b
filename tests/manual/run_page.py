"""Runs the shell and Python examples of one page, in order, in the current folder: run_page.py docs/data.md"""

import subprocess
import sys

import numpy as np

import mxcore as mx
from tests.manual.pages import examples_of


def run_page(page):
    names = {"__name__": "__main__", "mx": mx, "np": np}
    for block in examples_of(page, "sh", "python"):
        code = "\n" * (block.line - 1) + block.code  # so that an error gives the page's line
        if block.language == "python":
            exec(compile(code, page, "exec"), names)
        else:
            sys.stdout.flush()
            status = subprocess.run(["bash", "-euo", "pipefail", "-c", code, page], check=False).returncode
            if status != 0:
                sys.exit(f"{page}:{block.line}: these commands ended with status {status}\n{block.code}")


if __name__ == "__main__":
    run_page(sys.argv[1])
