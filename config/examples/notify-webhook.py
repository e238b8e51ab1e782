#!/usr/bin/env python3
"""Posts a notification of Tutti's, as it is, to the URL in a file. In broker.toml:

    [notify]
    command = ["/usr/local/bin/notify-webhook.py", "/var/lib/tutti-broker/webhook.url"]

The URL is in a file because it often holds a secret. It is never taken from the notification's `to`, or any
user could have the broker's host call any address that it can reach.
"""
import sys
import urllib.request
from pathlib import Path


def main() -> None:
    url = Path(sys.argv[1]).read_text(encoding="utf-8").strip()
    request = urllib.request.Request(url, sys.stdin.buffer.read(), {"Content-Type": "application/json"})
    try:
        urllib.request.urlopen(request, timeout=20).close()
    except OSError as error:
        sys.exit(f"the webhook failed: {error}")


if __name__ == "__main__":
    main()
