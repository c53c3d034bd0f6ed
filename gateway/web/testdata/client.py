"""Reads, then tries to write, with Python's usual clients."""
import os, ssl, sys, urllib.error, urllib.request

import requests

url = sys.argv[1]
headers = {"Authorization": "Bearer " + os.environ["API_TOKEN"]}
print("strict", bool(ssl.create_default_context().verify_flags & ssl.VERIFY_X509_STRICT))
print("urllib", urllib.request.urlopen(urllib.request.Request(url, headers=headers)).read().decode())
print("requests", requests.get(url, headers=headers).text)
try:
    urllib.request.urlopen(urllib.request.Request(url, b"x" * 8_000_000, headers))
except urllib.error.HTTPError as refusal:
    print("refused", refusal.code, refusal.read().decode())
