"""`semblant mcp`, through the SDK's client over stdio."""

import asyncio
import base64
import io
import os
import sys

from mcp import Client, StdioServerParameters
from PIL import Image


def test_client_searches_describes_and_gets_a_thumbnail(real):
    arguments = ["-m", "semblant", "mcp", "--library", str(real.path)]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))

    async def use_server():
        async with Client(server) as client:
            tools = (await client.list_tools()).tools
            assert {tool.name for tool in tools} == {"search", "describe", "thumbnail", "status"}
            assert all(tool.annotations.read_only_hint for tool in tools)

            result = await client.call_tool("search", {"text": "a cat"})
            hit = result.structured_content["hits"][0]
            assert "chelsea" in hit["path"]

            result = await client.call_tool("describe", {"id": hit["id"]})
            assert result.structured_content["objects"][0]["label"] == "cat"

            result = await client.call_tool("thumbnail", {"id": hit["id"], "size": 64})
            assert max(Image.open(io.BytesIO(base64.b64decode(result.content[0].data))).size) == 64

            result = await client.call_tool("search", {"where": "cat and"})
            assert result.is_error
            assert "A concept is missing" in result.content[0].text

            result = await client.call_tool("thumbnail", {"id": hit["path"]})
            assert result.is_error

    asyncio.run(use_server())
