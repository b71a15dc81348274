"""`jfrprof push`, against a stand-in for Pyroscope whose profiles Go's pprof decodes."""

import base64
import os
import re
import shutil
import signal
import subprocess
from collections import Counter
from contextlib import contextmanager

import pytest
from filled import FIRST_EPOCH, SECOND, dump, fill, filler
from framework import built, jfrprof
from pyroscope import Pyroscope, pprof, samples_by_function
from scripted import MS, Script, collapsed, shop

ENVIRONMENT = {**os.environ, "no_proxy": "127.0.0.1"}


@pytest.fixture
def repository(tmp_path):
    """Three chunk files of two seconds."""
    assert len(fill(tmp_path / "repository")) == 3
    return tmp_path / "repository"


def repository_of(script, tmp_path):
    (tmp_path / "repository").mkdir()
    script.write(tmp_path / "repository/chunk-000000000001.jfr")
    return tmp_path / "repository"


def push(repository, url, *options, status=0, **variables):
    arguments = "push", repository, "--pyroscope", url, "--once", *options
    result = jfrprof(*arguments, env={**ENVIRONMENT, **variables})
    assert result.returncode == status, result.stderr
    return result.stderr


@contextmanager
def following(repository, url, *options):
    command = [built("bin/jfrprof"), "push", repository, "--pyroscope", url, *options]
    with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def seconds(requests):
    first = FIRST_EPOCH // SECOND
    return [(int(r.query["from"]) - first, int(r.query["until"]) - first) for r in requests]


def test_each_chunk_is_sent_once_and_they_add_up(repository, tmp_path):
    with Pyroscope() as server:
        assert "sent 3 profiles" in push(repository, server.url)
        assert "sent 0 profiles" in push(repository, server.url + "/ingest/")
    assert seconds(server.requests) == [(0, 2), (2, 4), (4, 6)]
    assert {request.path.partition("?")[0] for request in server.requests} == {"/ingest"}
    assert {request.query["format"] for request in server.requests} == {"pprof"}
    assert samples_by_function(tmp_path, server.requests) == collapsed(dump(repository))


def test_refusals_and_silence_lose_nothing_and_repeat_the_same_bytes(repository):
    with Pyroscope(503, 200, 429, "drop", 200, "hang") as server:
        said = push(repository, server.url, "--timeout", "3s")
    assert seconds(server.accepted) == [(0, 2), (2, 4), (4, 6)]
    assert len(server.requests) == 7
    assert len({(request.path, request.body) for request in server.requests}) == 3
    assert r"answered 503: not \x1b[2Jtoday; trying again" in said and "works again" in said


def test_a_killed_push_repeats_only_what_it_was_sending_even_if_that_is_trimmed(repository):
    with Pyroscope(200, "hang") as server:
        with following(repository, server.url):
            server.wait_until(lambda: len(server.requests) == 2)
        (repository / "chunk-000000000002.jfr").unlink()
        push(repository, server.url)
    assert seconds(server.accepted) == [(0, 2), (2, 4), (4, 6)]
    unknown, again = server.requests[1:3]
    assert (again.path, again.body) == (unknown.path, unknown.body)


def test_a_live_repository_is_followed_but_not_its_open_chunk(tmp_path):
    repository, gate = tmp_path / "repository", tmp_path / "gate"
    os.mkfifo(gate)
    command = filler(repository, actions=[f"2:cat {gate}"])
    with Pyroscope() as server, following(repository, server.url) as follower:
        with subprocess.Popen(command, stdout=subprocess.DEVNULL), gate.open("w"):
            server.wait_until(lambda: server.requests)
            assert "another push is sending" in push(repository, server.url, status=1)
            status = open(f"/proc/{follower.pid}/status").read()
            assert re.search(r"CapPrm:\s+0+\n", status) and re.search(r"NoNewPrivs:\s+1", status)
            assert seconds(server.requests) == [(0, 2)]
        server.wait_until(lambda: len(server.requests) == 3)
        follower.send_signal(signal.SIGTERM)
    assert seconds(server.requests) == [(0, 2), (2, 4), (4, 6)]


def test_what_was_trimmed_before_it_was_sent_is_told(repository):
    with Pyroscope() as server:
        push(repository, server.url)
        fill(repository, run=1)
        for chunk in sorted(repository.glob("chunk-*"))[:5]:
            chunk.unlink()
        said = push(repository, server.url, TZ="UTC")
    assert re.search(r"2 chunks, from .* 22:13:26 .* to .* 22:30:04 .* had been trimmed", said)
    assert seconds(server.requests[3:]) == [(1004, 1006)]


def test_a_repository_that_starts_over_is_sent_again_from_its_start(repository):
    with Pyroscope() as server:
        push(repository, server.url)
        for chunk in repository.glob("chunk-*"):
            chunk.unlink()
        fill(repository, run=1, seconds=8)
        push(repository, server.url)
    assert seconds(server.requests[3:]) == [(s, s + 2) for s in range(1000, 1008, 2)]


def test_a_rejected_or_damaged_chunk_costs_only_itself(repository):
    (repository / "chunk-000000000002.jfr").write_bytes(b"junk")
    with Pyroscope(422, 422, 422) as server:
        said = push(repository, server.url, status=1)
    assert said.count("it is left out") == 2 and seconds(server.accepted) == [(4, 6)]


@pytest.mark.parametrize(
    "status, remedy", [(401, "credentials"), (404, "address"), (302, "address")]
)
def test_a_wrong_set_up_keeps_the_place(repository, status, remedy):
    with Pyroscope(status) as server:
        assert f"check the {remedy}" in push(repository, server.url, status=1)
        assert len(server.requests) == 1
        push(repository, server.url)
    assert seconds(server.accepted) == [(0, 2), (2, 4), (4, 6)]


def test_each_view_goes_with_the_name_and_labels_of_the_recording(tmp_path):
    script = shop()
    script.event("jfrprof.RecordingInfo", 9 * SECOND)
    script.event("jdk.ActiveRecording", 9 * SECOND, name="shop@1")
    for key, value in ("region", "eu west"), ("team-name", "a,b}&c=ü"), ("__name__", "x"):
        script.event("jfrprof.Label", 9 * SECOND, key=key, value=value)
    with Pyroscope() as server:
        push(repository_of(script, tmp_path), server.url)
    labels = {"region": "eu west", "team_name": "a_b_&c=ü", "key___name__": "x"}
    assert all(request.series == ("shop_1", labels) for request in server.requests)
    types = [re.search(r"Type: (\w+)", pprof(tmp_path, [r], "-top"))[1] for r in server.requests]
    assert len(types) == len(set(types)) and {"cpu", "alloc_space", "inuse_space"} <= set(types)


def test_a_chunk_too_large_for_the_server_goes_in_parts(tmp_path):
    script, expected = Script(), Counter()
    for i in range(20000):
        script.samples(1, i * MS // 2, f"main;f{i % 200};g{i // 200}")
        expected[f"g{i // 200}"] += 1
    with Pyroscope() as server:
        push(repository_of(script, tmp_path), server.url)
    assert seconds(server.requests) == [(0, 5), (5, 10)]
    assert samples_by_function(tmp_path, server.requests) == expected


def test_credentials_come_from_the_environment_or_a_file_as_people_save_it(repository, tmp_path):
    other = shutil.copytree(repository, tmp_path / "other")
    file = tmp_path / "credentials"
    lines = (
        "\ufeff# ours",
        "export pyroscope_basic_auth_user = 12",
        "",
        'PYROSCOPE_BASIC_AUTH_PASSWORD="a: b=c"',
    )
    file.write_bytes("\r\n".join(lines).encode())
    with Pyroscope() as server:
        push(repository, server.url, "--credentials", file)
        push(other, server.url, PYROSCOPE_AUTH_TOKEN="secret\n", PYROSCOPE_TENANT_ID="shop")
    basic, bearer = server.requests[0].headers, server.requests[-1].headers
    assert basic["Authorization"] == "Basic " + base64.b64encode(b"12:a: b=c").decode()
    assert (bearer["Authorization"], bearer["X-Scope-OrgID"]) == ("Bearer secret", "shop")


def test_a_bad_address_or_credential_is_refused_without_quoting_the_secret(repository, tmp_path):
    (tmp_path / "bare").write_text("hunter2\n")
    with Pyroscope() as server:
        for url, options, variables, complaint in [
            (server.url.replace("//", "//me:hunter2@"), [], {}, "--credentials FILE"),
            (server.url.replace("http://", ""), [], {}, "takes a server's address"),
            (f"file://{tmp_path}", [], {}, "takes a server's address"),
            (server.url, ["--credentials", tmp_path / "bare"], {}, "bare:1: expected NAME=VALUE"),
            (server.url, [], {"PYROSCOPE_AUTH_TOKEN": "hunter2\nX: y"}, "control character"),
            (server.url, [], {"PYROSCOPE_BASIC_AUTH_PASSWORD": "hunter2"}, "give both"),
        ]:
            said = push(repository, url, *options, status=2, **variables)
            assert complaint in said and "hunter2" not in said
    assert not server.requests


def test_certificates_are_checked(repository, tmp_path):
    def certificate(address):
        path = tmp_path / f"{address}.pem"
        command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -keyout - -addext"
        path.write_bytes(
            subprocess.check_output([*command.split(), f"subjectAltName=IP:{address}"])
        )
        return path

    ours, another_hosts = certificate("127.0.0.1"), certificate("127.0.0.2")
    with Pyroscope(certificate=another_hosts) as server:
        assert "subject name" in push(repository, server.url, "--cacert", another_hosts, status=1)
    assert not server.requests
    with Pyroscope(certificate=ours) as server:
        assert "--cacert" in push(repository, server.url, status=1)
        assert not server.requests
        push(repository, server.url, "--cacert", ours)
    assert len(server.accepted) == 3
