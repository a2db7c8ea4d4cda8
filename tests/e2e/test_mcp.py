"""`mcp` serves the commands to the protocol's official client, and survives a careless one."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

import anyio
import jsonschema
import pytest
from harness import PROGRAM, ROOT, run
from mcp import Client, StdioServerParameters


def with_client(work):
    async def session():
        server = StdioServerParameters(command=str(PROGRAM), args=["mcp"], env=dict(os.environ))
        async with Client(server) as client:
            return await work(client)

    return anyio.run(session)


def call(name, **arguments):
    result = with_client(lambda client: client.call_tool(name, arguments))
    return result.content[0].text, result.is_error


def request(number, method, **parameters):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": parameters}) + "\n"


def test_only_what_neither_runs_nor_writes_is_marked_so():
    tools = {tool.name: tool for tool in with_client(lambda client: client.list_tools()).tools}
    readers = {name for name, tool in tools.items() if tool.annotations.read_only_hint}
    assert readers == {"inspect", "explain", "compare", "check", "doctor", "ptx", "rule"}
    assert {"port", "emulate", "replay", "triage", "inspect_extract", "check_run_host"} <= tools.keys()
    for name, tool in tools.items():
        jsonschema.Draft202012Validator.check_schema(tool.input_schema)
        assert tool.annotations.destructive_hint == (name not in readers)
    for name in readers:
        assert not {"report", "extract", "load", "run-host"} & tools[name].input_schema["properties"].keys()
    assert tools["port"].input_schema["properties"]["verify"]["enum"] == ["scan", "compile", "run"]


def test_a_call_gives_what_the_command_prints(tmp_path):
    source = ROOT / "examples/attention"
    arguments = {"output": "a; $b", "verify": "scan", "jobs": 1, "define": ["A=1"], "force": False}
    text, is_error = call("port", operands=[str(source)], **arguments, **{"working-directory": str(tmp_path)})
    assert not is_error and text.endswith("[port exited with status 0]")
    assert list((tmp_path / "a; $b").glob("*.cu"))
    answer, _ = call("rule", operands=["emulate.hang"])
    assert answer.rpartition("[rule")[0].split() == run("rule", "emulate.hang").stdout.split()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"operands": [str(PROGRAM)], "extract": "out"}, "call inspect_extract"),
        ({"operands": [str(PROGRAM)], "report": "out"}, "no argument 'report'"),
        ({"operands": ["--extract=out", "--report=out"]}, "cannot read --"),
        ({"operands": [str(PROGRAM)], "strict": "yes"}, "takes true or false"),
        ({"operands": [{}]}, "a string or a number"),
        ({}, "inspect needs"),
    ],
)
def test_a_reader_cannot_be_made_to_write(tmp_path, arguments, complaint):
    text, is_error = call("inspect", **arguments, **{"working-directory": str(tmp_path)})
    assert is_error and complaint in text
    assert not list(tmp_path.iterdir())


def test_a_long_answer_keeps_its_last_line_and_names_the_whole():
    async def work(client):
        text = (await client.call_tool("emulate", {"operands": ["seq", "100000"]})).content[0].text
        return text, Path(re.search(r"All of it is in (.*)\]", text)[1]).read_text()

    text, whole = with_client(work)
    assert len(text) < 12500 and text.startswith("1\n2\n") and "Nothing was checked" in text
    assert "\n50000\n" in whole


def test_bad_messages_get_errors_and_the_server_goes_on():
    lines = [
        "{\n",
        "\r\n",
        "[]\n",
        "x" * (2 << 20) + "\n",
        request(1, "no/such"),
        request("b", "tools/call", name="man"),
    ]
    result = run("mcp", input="".join(lines) + request(3, "ping").rstrip())
    replies = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(each["id"], each.get("error", {}).get("code")) for each in replies] == [
        (None, -32700),
        (None, -32600),
        (None, -32600),
        (1, -32601),
        ("b", -32602),
        (3, None),
    ]


def test_a_cancelled_call_ends_its_program_and_gets_no_answer(tmp_path):
    started = tmp_path / "started"
    operands = ["sh", "-c", 'echo $$ > "$0.new" && mv "$0.new" "$0" && exec sleep 600', str(started)]
    with subprocess.Popen(
        [PROGRAM, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        server.stdin.write(request(1, "tools/call", name="emulate", arguments={"operands": operands}))
        server.stdin.write(request(2, "ping"))
        server.stdin.flush()
        assert json.loads(server.stdout.readline())["id"] == 2
        while not started.exists():
            time.sleep(0.01)
        cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
        assert server.communicate(json.dumps(cancel), timeout=60)[0] == ""
    assert not Path("/proc", started.read_text().strip()).exists()


@pytest.mark.parametrize("skill", sorted(ROOT.glob("skills/*/SKILL.md")), ids=lambda page: page.parent.name)
def test_a_skill_opens_as_agents_expect(skill):
    assert re.match(
        rf"---\nname: {skill.parent.name}\ndescription: [^\n:]{{50,1024}}\n---\n", skill.read_text()
    )
