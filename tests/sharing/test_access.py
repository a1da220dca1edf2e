"""Users, passwords and TLS."""

import subprocess

import bloomgate as bg
import pytest
from redis_servers import documented_grants, keys


@pytest.fixture
def guarded(start):
    """A server that wants a password, and has a user `app` with the manual's grants."""
    server = start("requirepass admin", password="admin")
    server("ACL", "SETUSER", "app", "on", ">s3c/r@t", *documented_grants("bloomgate"))
    return server


def url_with_password(server, password):
    return server.url.replace("//", f"//app:{password}@")


def test_the_documented_grants_suffice_and_no_output_shows_the_password(guarded, layout, cli):
    url = url_with_password(guarded, "s3c/r@t")
    # The log layout needs this many repeats to write snapshots.
    batch = keys(1000) * (900 if layout == "log" else 1)
    for name, options in {"a": {}, "b": {"window": 600}, "c": {"worker": "w"}}.items():
        for kind in [bg.BloomGate, bg.ExactSetGate]:
            place = {"store": url, "name": name + kind.__name__, "layout": layout}
            with kind(**place | options) as gate:
                assert sum(gate.offer_many(batch)) == 1000
                assert not kind(**place).offer("key 0")
                assert "s3c" not in repr(gate) + gate.metrics() + repr(gate.stats)
            with pytest.raises(KeyError), kind(lease=1, **place) as gate:
                raise KeyError(gate.offer("again"))
            assert kind(**place).offer("again")
            for action in ["stats", "accept-loss", "clear", "delete"]:
                assert b"s3c" not in cli.run("gate", action, "--redis", url, "--name", place["name"]).stdout
    assert not guarded.client.acl_log()


def test_a_wrong_or_missing_password_is_named_and_never_shown(guarded, cli):
    wrong = url_with_password(guarded, "s3c/x")
    for arguments in [
        ["--redis", wrong, "--name", "a"],
        [wrong],
        ["redis://h?sentinel_password=s3c"],
        ["--state", wrong, "--capacity", wrong],
    ]:
        assert "s3c" not in cli.error("dedupe", *arguments)
    with pytest.raises(bg.RedisError, match="the user or the password is wrong"):
        bg.BloomGate(store=wrong, name="a")
    assert "wants a password" in cli.error("dedupe", "--redis", guarded.url, "--name", "a")
    cli("dedupe", "--redis", guarded.url, "--name", "a", env={"BLOOMGATE_REDIS_PASSWORD": "admin"})


def test_tls_with_certificates_on_both_sides(start, port, tmp_path):
    def certify(name, *options):
        command = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key -out {name}.crt"
        subprocess.run([*command.split(), *options], check=True, capture_output=True)

    certify("ca")
    extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=critical,CA:FALSE"]
    certify("own", "-CA", "ca.crt", "-CAkey", "ca.key", *extensions)
    files = {"cert": "own.crt", "key": "own.key", "ca-cert": "ca.crt"}
    start(f"tls-port {port}", *(f"tls-{kind}-file {tmp_path / name}" for kind, name in files.items()))
    url = f"rediss://127.0.0.1:{port}"
    gate = bg.ExactSetGate(store=f"{url}?ca=ca.crt&cert=own.crt&key=own.key", name="a")
    assert sum(gate.offer_many(keys(5000) * 2)) == 5000
    with pytest.raises(bg.RedisError, match="certificate"):
        bg.ExactSetGate(store=f"{url}?cert=own.crt&key=own.key", name="a")
