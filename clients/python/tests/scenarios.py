"""What each framework must do behind the proxy of e2e/clients_test.go, which runs these files."""

import asyncio
import os
import urllib.error
import urllib.request
import uuid
from dataclasses import dataclass

from toolproxy import Toolproxy, failure_of


def passed(path, body=None):
    headers = {"X-Api-Key": os.environ["TOOLPROXY_API_KEY"]}
    return urllib.request.urlopen(urllib.request.Request(f"{Toolproxy().url}/v1/http/api{path}", body, headers))


@dataclass
class Conversation:
    """A scripted model: script gives the calls of each reply, and none for its final answer."""

    script: object
    caller: dict | None = None
    turns: int = 0
    read: str = ""

    def reply(self, read):
        self.turns, self.read = self.turns + 1, str(read)
        return [(f"call_{self.turns}_{i}", name, args) for i, (name, args) in enumerate(self.script(self.turns))]


class Scenarios:
    """A test case adds build(own), which makes one agent, and run_agent(conversation)."""

    def setUp(self):
        self.tag, self.shown, self.own_runs = str(uuid.uuid4()), [], 0
        self.own_path = None

        def own() -> str:
            """Always fails."""
            self.own_runs += 1
            if self.own_path:
                passed(self.own_path, b"{}")
            raise OSError("no disk")

        self.build(own)

    async def converse(self, script, caller=None):
        conversation = Conversation(script, caller)
        await self.run_agent(conversation)
        return conversation

    def runs(self):
        return Toolproxy().invoke("count", {"tag": self.tag})["result"]

    async def test_a_stuck_model_is_stopped_after_three_runs_with_one_message(self):
        ended = await self.converse(lambda turn: [("works", {}), ("fails", {"tag": self.tag}), ("works", {"turn": turn})])
        self.assertEqual((ended.turns, self.runs(), len(self.shown)), (3, 3, 1))
        self.assertIn("retry 2/3", ended.read)
        self.assertIn("A call to fails failed 3 times", self.shown[0])

    async def test_five_conversations_of_one_agent_never_touch_each_other(self):
        def stuck():
            return self.converse(lambda _: [("fails", {"tag": self.tag})])

        ended = [await stuck(), await stuck(), *await asyncio.gather(stuck(), stuck(), stuck())]
        self.assertEqual(([c.turns for c in ended], self.runs(), len(self.shown)), ([3] * 5, 15, 5))

    async def test_a_write_that_may_have_run_is_sent_once(self):
        ended = await self.converse(lambda _: [("send", {"tag": self.tag})])
        self.assertEqual((ended.turns, self.runs(), len(self.shown)), (2, 1, 1))
        self.assertIn("It may have run", ended.read)

    async def test_each_write_runs_and_slips_are_mended(self):
        ended = await self.converse(lambda turn: [("save", {"tag": self.tag, "n": "7"})] if turn <= 2 else [])
        self.assertEqual((ended.turns, self.runs(), self.shown), (3, 2, []))
        self.assertIn("saved", ended.read)

    async def test_the_model_reads_a_failures_whole_body_and_what_was_renamed(self):
        ended = await self.converse(lambda turn: [("rejects", {"tag": "a"}), ("page", {"perPage": 5})] if turn == 1 else [])
        self.assertRegex(ended.read, "no café.*green tea.*per_page")

    async def test_each_run_is_made_as_its_own_user(self):
        callers = [{"user": "ann", "headers": {"X-Pin": "12"}}, {"user": "Zoë 李", "headers": {"x-pin": "34"}}, None]
        ended = await asyncio.gather(*(self.converse(lambda turn: [("whoami", {})] if turn == 1 else [], c) for c in callers))
        for conversation, want in zip(ended, ["ann has 12", "Zoë 李 has 34", "lacks the header"], strict=True):
            self.assertIn(want, conversation.read)

    def test_a_passed_requests_failure_reads_as_the_tools_own(self):
        with self.assertRaises(urllib.error.HTTPError) as raised:
            passed("/rejects")
        wrapped, want = RuntimeError(), Toolproxy().invoke("rejects")
        wrapped.__cause__ = raised.exception
        for source in (raised.exception, raised.exception.headers, wrapped):
            self.assertEqual((failure_of(source)["message"], failure_of(source)["action"]), (want["message"], want["action"]))
        self.assertEqual([failure_of(source) for source in (passed("/works"), OSError(), None, "text")], [None] * 4)

    async def test_the_agents_own_tool_is_guarded(self):
        ended = await self.converse(lambda _: [("own", {})])
        self.assertEqual((ended.turns, self.own_runs, len(self.shown)), (3, 3, 1))
        self.assertIn("retry 2/3", ended.read)
