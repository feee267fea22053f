"""Searches the web with Scavio. It knows nothing of toolproxy: see README.md in this folder."""

import json
import os
import sys
import urllib.error
import urllib.request

url = os.environ.get("SCAVIO_URL", "https://api.scavio.dev/api/v2")
request = urllib.request.Request(
    f"{url}/google",
    json.dumps({"query": " ".join(sys.argv[1:]), "gl": "us"}).encode(),
    {"Authorization": f"Bearer {os.environ['SCAVIO_API_KEY']}", "Content-Type": "application/json"},
)
try:
    with urllib.request.urlopen(request, timeout=120) as reply:
        for result in json.load(reply).get("organic_results", []):
            print(result.get("title"), result.get("link"))
except urllib.error.HTTPError as error:
    sys.exit(f"HTTP {error.code}: {error.read().decode(errors='replace')}")
