"""`python -m xljax.main --config=...`, which is `xljax train`."""

import sys

from xljax.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
