import hmac

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_hooks.client import transport, wire

KEY, NONCES = b"k" * 64, bytes(range(32))


def ends():
    return wire.Signer(KEY, NONCES, daemon=False), wire.Signer(KEY, NONCES, daemon=True)


@given(st.binary(max_size=100), st.lists(st.binary(), max_size=3))
def test_the_mac_is_standard_hmac_sha256(key, parts):
    assert wire.hmac_sha256(key, *parts) == hmac.digest(key, b"".join(parts), "sha256")


def test_a_large_frame_has_the_same_mac():
    body = b"x" * (wire.LARGE + 1)
    assert wire.hmac_sha256(KEY, body) == hmac.digest(KEY, body, "sha256")


@given(st.lists(st.binary(), max_size=5))
def test_frames_arrive_as_sent(bodies):
    client, daemon = ends()
    assert [daemon.open(client.seal(body)[4:]) for body in bodies] == bodies


@given(st.binary(), st.integers(0))
def test_an_altered_frame_is_refused(body, place):
    client, daemon = ends()
    content = bytearray(client.seal(body)[4:])
    content[place % len(content)] ^= 1
    with pytest.raises(wire.ProtocolError):
        daemon.open(bytes(content))


def test_a_replayed_or_reflected_frame_or_proof_is_refused():
    client, daemon = ends()
    content = client.seal(b"hello")[4:]
    daemon.open(content)
    for refuse in (daemon.open, client.open):
        with pytest.raises(wire.ProtocolError):
            refuse(content)
    with pytest.raises(wire.ProtocolError):
        daemon.check_proof(daemon.proof)


@given(st.dictionaries(st.text("A_é", min_size=1), st.text("a= \n😀")), st.binary())
def test_a_hook_frame_carries_any_environment_and_payload(env, payload):
    raw = {name.encode(): value.encode() for name, value in env.items()}
    body = wire.pack_hook({b"event": b"Stop"}, raw, payload)
    assert wire.unpack_hook(body) == ({"event": "Stop"}, env, payload)


def test_the_hook_frame_and_its_signature_never_change():
    body = wire.pack_hook({b"event": b"Stop"}, {b"A": b"1", b"B": b"2"}, b"{}")
    assert body == b"H\0\0\0\x0aevent=Stop\0\0\0\x07A=1\0B=2{}"
    client, _ = ends()
    assert client.proof == hmac.digest(KEY, b"client" + NONCES, "sha256")
    frame_key = hmac.digest(KEY, b"frames" + NONCES, "sha256")
    mac = hmac.digest(frame_key, b"client" + bytes(8) + body, "sha256")
    assert client.seal(body) == (32 + len(body)).to_bytes(4, "big") + mac + body


def test_the_socket_path_fits_under_a_long_home():
    one, other = transport.address("/" + "é" * 60), transport.address("/" + "é" * 61)
    assert len(one.encode()) <= 100
    assert one != other
