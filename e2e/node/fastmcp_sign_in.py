"""A FastMCP server behind its own OAuth provider, whose tokens last three seconds and rotate."""

import sys

from fastmcp import FastMCP
from fastmcp.server.auth.providers import in_memory
from mcp.server.auth.settings import ClientRegistrationOptions

port = int(sys.argv[1])
in_memory.DEFAULT_ACCESS_TOKEN_EXPIRY_SECONDS = 3
provider = in_memory.InMemoryOAuthProvider(
    base_url=f"http://localhost:{port}",
    client_registration_options=ClientRegistrationOptions(enabled=True),
)
server = FastMCP("guarded", auth=provider)


@server.tool
def greet(name: str) -> str:
    return f"Hello, {name}!"


server.run(transport="http", host="127.0.0.1", port=port, show_banner=False)
