"""What `make bench` runs. Each figure of the last line is the peer's over ours."""

import json

import sure_pipeline  # noqa: F401  Quietens the libraries, so it comes before them.

# isort: split
import generate
import train

if __name__ == "__main__":
    print(json.dumps(train.compare() | generate.compare()))
