#!/usr/bin/env python3
"""Mails a notification of Tutti's. In broker.toml:

    [notify]
    command = ["/usr/local/bin/notify-mail.py", "--from", "tutti@example.org", "--domain", "example.org"]

A job's name, labels and addresses are its owner's text, so they never reach a command line, and a header only
through the email package, which encodes them.
"""
import argparse
import json
import re
import subprocess
import sys
from email.message import EmailMessage
from typing import Any


def recipients(notification: dict[str, Any], domains: list[str]) -> list[str]:
    """The addresses in `to`, or else the owner's. Only the given domains get mail, to prevent spam."""
    names = [name.strip() for name in (notification["to"] or notification["user"]).split(",")]
    addresses = [name if "@" in name else f"{name}@{domains[0]}" for name in names]
    matches = [re.fullmatch(r"\w[\w.+-]*@([\w.-]+)", address, re.ASCII) for address in addresses]
    return [match[0] for match in matches if match and match[1].lower() in domains]


def message_for(notification: dict[str, Any], sender: str, to: list[str]) -> EmailMessage:
    summary = notification["summary"]
    job = f"array {notification['job']}[]" if summary else f"job {notification['job']}"
    # The email package would decode an encoded word, =?...?=, and write out any line break in it.
    name = " ".join((notification["name"] or "").split()).replace("=?", "= ?")
    state = "requeued" if notification["state"] == "pending" else notification["state"]
    message = EmailMessage()
    message["From"] = sender
    message["To"] = ", ".join(to)
    message["Subject"] = f"Tutti {job}, {state}: {name}"
    message["Auto-Submitted"] = "auto-generated"

    lines = [f"The state of {notification['user']}'s {job} is: {state}.", notification["text"] or ""]
    if summary and summary["not_completed"]:
        lines.append(f"Indexes that did not complete: {summary['not_completed']}")
    lines += [f"{key} = {value}" for key, value in notification["labels"].items()]
    message.set_content("\n".join(lines))
    return message


def main() -> None:
    parser = argparse.ArgumentParser(description="Mails the notification on standard input.")
    parser.add_argument("--from", dest="sender", required=True)
    parser.add_argument("--domain", action="append", required=True, type=str.lower,
                        help="one that may get mail; a bare name goes to the first")
    parser.add_argument("--sendmail", default="/usr/sbin/sendmail")
    options = parser.parse_args()

    notification = json.load(sys.stdin.buffer)
    # Trying again would not help, so this is no failure.
    if to := recipients(notification, options.domain):
        mail = bytes(message_for(notification, options.sender, to))
        sys.exit(subprocess.run([options.sendmail, "-t", "-oi"], input=mail, check=False).returncode)


if __name__ == "__main__":
    main()
