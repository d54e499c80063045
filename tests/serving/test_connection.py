import socket

from tests.serving.served import linear, live, write


def test_replies_with_and_without_a_body_arrive_whole_and_in_order(tmp_path):
    head, get = (b"%s /health HTTP/1.1\r\n" % method for method in (b"HEAD", b"GET"))
    body = b'{"live":true,"ready":true}'
    with live(write(tmp_path / "best.onnx", linear())) as server:
        with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
            # No second write follows this one.
            connection.sendall(head + b"\r\n")
            assert connection.recv(1000).endswith(b"\r\n\r\n")
            connection.sendall(get + b"\r\n")
            assert connection.recv(1000).endswith(body)
            connection.sendall(b"\r\n".join([head, get, get, head + b"Connection: close\r\n", b""]))
            replies = connection.makefile("rb").read().split(b"HTTP/1.1 200 OK")[1:]
        assert [reply.split(b"\r\n\r\n")[1] for reply in replies] == [b"", body, body, b""]
