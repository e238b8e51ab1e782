import gzip
import io
import os
import tarfile

import pytest
from api import Api
from federation import one_part


def archive_of(*members):
    """Each member is a name, its bytes, and further attributes of its header."""
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        for name, data, attributes in members:
            header = tarfile.TarInfo(name)
            for attribute, value in {"size": len(data), **attributes}.items():
                setattr(header, attribute, value)
            archive.addfile(header, io.BytesIO(data))
    return content.getvalue()


def test_files_go_to_a_job_and_come_back(federation, alice, admin):
    large = os.urandom(3 << 20)
    tree = archive_of(
        (
            "./run",
            b"#!/bin/sh\nmkdir out; cp -r d* note out; ln -s d\xc3\xa9j\xc3\xa0 out/link; : >out/empty",
            {"mode": 0o4755},
        ),
        ("déjà/large", large, {}),
        ("déjà/same", b"", {"type": tarfile.LNKTYPE, "linkname": "déjà/large"}),
    )
    uploads = [
        alice.ok("POST", "files", gzip.compress(tree)),
        alice.ok("POST", "files?to=note", iter([b"hel", b"lo"])),
    ]
    assert [each["files"] for each in uploads] == [3, 1]
    job = alice.run(one_part("./run", inputs=[each["input"] for each in uploads], outputs="out"))
    assert job["state"] == "completed"

    listed = {each["path"]: each for each in alice.ok("GET", "jobs/1/outputs")}
    assert (listed["out/déjà/same"]["bytes"], listed["out/link"]["target"]) == (len(large), "out/déjà")
    assert (
        alice.ok("GET", "jobs/1/outputs/a/out/note")
        == admin.ok("GET", "jobs/1/outputs/a/out%2Fnote")
        == b"hello"
    )
    assert alice.ok("GET", "jobs/1/outputs/a/out/empty") == b""
    assert (
        alice.ok("GET", "jobs/1/outputs/a/out/d%C3%A9j%C3%A0/large", headers={"Range": "bytes=-9"})
        == large[-9:]
    )
    assert alice.refusal("GET", "jobs/1/outputs/a/../../broker.toml").startswith("404")
    with tarfile.open(fileobj=io.BytesIO(alice.ok("GET", "jobs/1/outputs.tar"))) as archive:
        assert archive.extractfile("a/out/déjà/same").read() == large
        assert archive.getmember("a/out/link").linkname == "déjà"

    assert alice.ok("GET", "files") == federation.json("files", user="alice")
    assert alice.ok("DELETE", "files")["outputs"][0]["job"] == 1
    assert alice.ok("DELETE", "jobs/1/outputs")["bytes"] == 0
    assert alice.refusal("GET", "jobs/1/outputs.tar").startswith("404")
    assert alice.refusal("GET", "jobs/2/outputs").startswith("404")


@pytest.mark.parametrize(
    "body, why",
    [
        (archive_of(("../escaped", b"x", {})), "not a path below"),
        (archive_of(("/tmp/escaped", b"x", {})), "not a path below"),
        (
            archive_of(("link", b"", {"type": tarfile.SYMTYPE, "linkname": "/etc/passwd"})),
            "leads out of the part's folder",
        ),
        (archive_of(("d/link", b"", {"type": tarfile.SYMTYPE, "linkname": "../.."})), "leads out"),
        (archive_of(("pipe", b"", {"type": tarfile.FIFOTYPE})), "not a file, a folder or a link"),
        (archive_of(("link", b"", {"type": tarfile.LNKTYPE, "linkname": "/etc/passwd"})), "not before it"),
        (archive_of(("cut", b"x" * 9999, {}))[:5000], "not a whole tar archive"),
        (b"plain text", r"add ?to=NAME"),
    ],
    ids=["parent", "absolute", "symlink", "upward", "pipe", "hardlink", "cut", "text"],
)
def test_a_bad_archive_is_refused_and_leaves_nothing(federation, alice, body, why):
    refusal = alice.refusal("POST", "files", body)
    assert refusal.startswith("400") and why in refusal
    assert [path for path in federation.folder.rglob("tutti-spool/*")] == []


def test_an_upload_is_held_to_the_quota_however_it_is_packed(start):
    federation = start(web="[files]\nquota = '2M'")
    alice = Api(federation, federation.token())
    assert alice.refusal(
        "POST", "files", gzip.compress(archive_of(("zeros", bytes(50 << 20), {})))
    ).startswith("413")
    assert alice.refusal("POST", "files?to=x", iter([bytes(1 << 20)] * 3)).startswith("413")
    alice.ok("POST", "files?to=x", os.urandom(3 << 19))
    assert "would pass your quota" in alice.refusal("POST", "files?to=y", os.urandom(1 << 20))


def test_a_damaged_output_is_not_passed_off_as_whole(federation, alice):
    alice.run(one_part("head -c 200000 /dev/zero >big", outputs="big"))
    (stored,) = [
        path for path in federation.folder.rglob("v1/alice/objects/*") if path.stat().st_size == 200000
    ]
    stored.write_bytes(b"x" * 200000)
    with pytest.raises(Exception, match="IncompleteRead|reset"):
        alice("GET", "jobs/1/outputs.tar")
    assert "no longer has all of its files" in alice.refusal("GET", "jobs/1/outputs/a/big")
