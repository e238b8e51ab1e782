"""Fits a linear model at two sites, by local steps and averaging. See two-site-training.yaml."""

import argparse
import io
import json
import os
import random
import socket
import time
from typing import List, Tuple

TRUE_WEIGHTS = [3.0, -2.0, 0.5]
LOCAL_STEPS = 20
LEARNING_RATE = 0.01

State = Tuple[int, List[float]]  # the rounds that are done, and the weights after them


def meet(options: argparse.Namespace) -> io.BufferedRWPair:
    """The file is binary, since a write to a text file drops the lines that it has read ahead."""
    if options.connect:
        host, port = options.connect.rsplit(":", 1)
        return socket.create_connection((host, int(port))).makefile("rwb")
    with socket.socket() as server:
        server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        server.bind(("127.0.0.1", options.listen))
        server.listen(1)
        return server.accept()[0].makefile("rwb")


def swap(peer: io.BufferedRWPair, own: State) -> State:
    peer.write(json.dumps(own).encode() + b"\n")
    peer.flush()
    rounds, weights = json.loads(peer.readline())
    return rounds, weights


def load(path: str) -> State:
    if not os.path.exists(path):
        return 0, [0.0] * len(TRUE_WEIGHTS)
    with open(path) as file:
        rounds, weights = json.load(file)
    return rounds, weights


def save(path: str, state: State) -> None:
    """A rename, so that a stop at any moment leaves a whole file."""
    with open(path + ".new", "w") as file:
        json.dump(state, file)
    os.replace(path + ".new", path)


def train_locally(state: State, site: str) -> State:
    """The data depends only on the site and the round, so a round that is repeated gives the same result."""
    rounds, weights = state
    data = random.Random("{} {}".format(site, rounds))
    for _ in range(LOCAL_STEPS):
        sample = [data.gauss(0, 1) for _ in weights]
        error = sum((w - true) * x for w, true, x in zip(weights, TRUE_WEIGHTS, sample)) + data.gauss(0, 0.1)
        weights = [w - LEARNING_RATE * error * x for w, x in zip(weights, sample)]
    return rounds + 1, weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--listen", type=int, metavar="PORT")
    parser.add_argument("--connect", metavar="HOST:PORT")
    parser.add_argument("--rounds", type=int, default=100)
    options = parser.parse_args()
    peer = meet(options)

    # One site may have saved a round more than the other before they were stopped.
    state = load("checkpoint.json")
    state = max(state, swap(peer, state))
    print("beginning after round {} on cluster {}".format(state[0], os.environ["TUTTI_CLUSTER"]), flush=True)
    while state[0] < options.rounds:
        own = train_locally(state, os.environ["TUTTI_PART"])
        time.sleep(0.1)  # stands for real work
        state = own[0], [(a + b) / 2 for a, b in zip(own[1], swap(peer, own)[1])]
        save("checkpoint.json", state)
        print("round {}".format(state[0]), flush=True)
    save("model.json", state)


if __name__ == "__main__":
    main()
