"""What `make bench` runs. Each figure of the last line is the peer's over ours."""

import json

import generate
import train

if __name__ == "__main__":
    print(json.dumps(train.compare() | generate.compare()))
