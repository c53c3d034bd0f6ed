"""Calls an echo service, whose messages are plain bytes."""
import os, queue, sys

import grpc

scheme, address = sys.argv[1].split("://")
channel = grpc.secure_channel(address, grpc.ssl_channel_credentials()) if scheme == "https" else grpc.insecure_channel(address)
options = {"metadata": [("authorization", "Bearer " + os.environ["API_TOKEN"])], "timeout": 30}

reply, call = channel.unary_unary("/shop.Echo/Say").with_call(b"hello", **options)
print("unary", reply.decode(), dict(call.trailing_metadata())["messages"])

# Each message is sent only when the one before has come back.
outgoing = queue.Queue()
outgoing.put(b"x")
for reply in channel.stream_stream("/shop.Echo/Chat")(iter(outgoing.get, None), **options):
    outgoing.put(reply + b"x" if len(reply) < 3 else None)
print("stream", reply.decode())

for method in ("/shop.Echo/Missing", "/shop.Admin/Drop"):
    try:
        channel.unary_unary(method)(b"", **options)
    except grpc.RpcError as error:
        print(error.code().name, error.details())

call, seen = channel.unary_stream("/shop.Echo/Leak")(b"", **options), []
try:
    for reply in call:
        seen.append(reply.decode())
except grpc.RpcError as error:
    print("leaked", "|".join([*seen, dict(call.initial_metadata())["login"], error.details()]))
