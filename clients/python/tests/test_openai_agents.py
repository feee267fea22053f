import json
import unittest
import uuid

from agents import Agent, Model, ModelResponse, RunConfig, Runner, RunState, Usage, function_tool
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText
from scenarios import Conversation, Scenarios

from toolproxy.openai_agents import toolproxy

text = ResponseOutputText(type="output_text", text="Done.", annotations=[])
answer = ResponseOutputMessage(id="m", type="message", role="assistant", status="completed", content=[text])


class ScriptedModel(Model):
    def __init__(self, conversation, id_suffix=""):
        self.conversation, self.id_suffix = conversation, id_suffix

    async def get_response(self, system_instructions, input, *_, **__):
        calls = [
            ResponseFunctionToolCall(type="function_call", call_id=id + self.id_suffix, name=name, arguments=json.dumps(args))
            for id, name, args in self.conversation.reply(input)
        ]
        return ModelResponse(output=calls or [answer], usage=Usage(), response_id=None)

    def stream_response(self, *_, **__):
        raise NotImplementedError


class TestOpenAIAgents(Scenarios, unittest.IsolatedAsyncioTestCase):
    def build(self, own):
        self.agent = Agent(name="test", **toolproxy(tools=[function_tool(own)], on_user_message=self.shown.append))

    async def run_agent(self, conversation):
        config = RunConfig(model=ScriptedModel(conversation), tracing_disabled=True)
        await Runner.run(self.agent, "Go on.", context={"toolproxy": conversation.caller}, run_config=config)

    async def test_an_approved_write_runs_once_however_often_its_state_is_resumed(self):
        for tool in self.agent.tools:
            tool.needs_approval = True
        for runs in (1, 2):
            conversation = Conversation(lambda turn: [("save", {"tag": self.tag})] if turn == 1 else [])
            config = RunConfig(model=ScriptedModel(conversation, uuid.uuid4().hex), tracing_disabled=True)
            paused = await Runner.run(self.agent, "Go on.", run_config=config)
            state = paused.to_state()
            state.approve(paused.interruptions[0])
            for _ in range(2):
                await Runner.run(self.agent, await RunState.from_string(self.agent, state.to_string()), run_config=config)
            self.assertEqual((conversation.turns, self.runs()), (3, runs))
