import asyncio
import unittest
import uuid

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from scenarios import Conversation, Scenarios

from toolproxy.langchain import ToolproxyMiddleware

conversations = {}  # by the user's last message


class ScriptedModel(BaseChatModel):
    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **_):
        conversation = conversations[[m.text for m in messages if m.type == "human"][-1]]
        calls = [{"id": id, "name": name, "args": args} for id, name, args in conversation.reply([m.text for m in messages])]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])


def prompt_for(conversation):
    text = str(uuid.uuid4())
    conversations[text] = conversation
    return {"messages": [{"role": "user", "content": text}]}


def config_for(conversation):
    return {"configurable": {"toolproxy": conversation.caller}} if conversation.caller else None


class TestAsync(Scenarios, unittest.IsolatedAsyncioTestCase):
    def build(self, own):
        self.agent = create_agent(ScriptedModel(), [own], middleware=[ToolproxyMiddleware(on_user_message=self.shown.append)])

    async def run_agent(self, conversation):
        await self.agent.ainvoke(prompt_for(conversation), config_for(conversation))

    async def test_an_own_tools_request_through_the_proxy_fails_in_the_proxys_words(self):
        self.own_path = "/fails"
        ended = await self.converse(lambda turn: [("own", {})] if turn == 1 else [])
        self.assertRegex(ended.read, "send failed.*It may have run")
        self.assertNotIn("retry 1", ended.read)

    async def test_a_write_runs_once_however_often_its_checkpoint_is_resumed(self):
        middleware = [ToolproxyMiddleware()]
        agent = create_agent(ScriptedModel(), middleware=middleware, checkpointer=InMemorySaver(), interrupt_before=["tools"])
        thread = {"configurable": {"thread_id": self.tag}}
        conversation = Conversation(lambda turn: [("save", {"tag": self.tag})] if turn == 1 else [])
        await agent.ainvoke(prompt_for(conversation), thread)
        paused = (await agent.aget_state(thread)).config
        for _ in range(2):
            await agent.ainvoke(None, paused)
        self.assertEqual((conversation.turns, self.runs()), (3, 1))

    async def test_a_thread_starts_afresh_when_the_user_speaks(self):
        agent = create_agent(ScriptedModel(), middleware=[ToolproxyMiddleware()], checkpointer=InMemorySaver())
        for runs in (3, 6):
            stuck = Conversation(lambda _: [("fails", {"tag": self.tag})])
            state = await agent.ainvoke(prompt_for(stuck), {"configurable": {"thread_id": self.tag}})
            self.assertEqual(self.runs(), runs)
            self.assertEqual(state["messages"][-3].response_metadata["toolproxy_session"], self.tag)
            self.assertIn("A call to fails failed 3 times", state["messages"][-1].text)


class TestSync(TestAsync):
    async def run_agent(self, conversation):
        await asyncio.to_thread(self.agent.invoke, prompt_for(conversation), config_for(conversation))
