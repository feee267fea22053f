import itertools
import json
import unittest
import uuid

from agents import Agent, Model, ModelResponse, RunConfig, Runner, RunState, Usage, function_tool
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText
from scenarios import Scenarios

from toolproxy.openai_agents import toolproxy

text = ResponseOutputText(type="output_text", text="Done.", annotations=[])
answer = ResponseOutputMessage(id="m", type="message", role="assistant", status="completed", content=[text])


class ScriptedModel(Model):
    def __init__(self, conversation):
        self.conversation = conversation

    async def get_response(self, system_instructions, input, *_, **__):
        calls = [
            ResponseFunctionToolCall(type="function_call", call_id=id, name=name, arguments=json.dumps(args))
            for id, name, args in self.conversation.reply(input)
        ]
        return ModelResponse(output=calls or [answer], usage=Usage(), response_id=None)

    def stream_response(self, *_, **__):
        raise NotImplementedError


class SavingModel(ScriptedModel):
    """Saves a tag so many times, one call to a reply."""

    def __init__(self, tag, writes, call_id):
        self.arguments, self.writes, self.call_id = json.dumps({"tag": tag}), writes, call_id

    async def get_response(self, system_instructions, input, *_, **__):
        turn = sum(item.get("type") == "function_call_output" for item in input)
        call = ResponseFunctionToolCall(type="function_call", call_id=self.call_id(turn), name="save", arguments=self.arguments)
        return ModelResponse(output=[call if turn < self.writes else answer], usage=Usage(), response_id=None)


class TestOpenAIAgents(Scenarios, unittest.IsolatedAsyncioTestCase):
    def build(self, own):
        self.agent = Agent(name="test", **toolproxy(tools=[function_tool(own)], on_user_message=self.shown.append))

    async def run_agent(self, conversation):
        config = RunConfig(model=ScriptedModel(conversation), tracing_disabled=True)
        await Runner.run(self.agent, "Go on.", context={"toolproxy": conversation.caller}, run_config=config)

    async def approve_next(self, model, saved=None):
        """Start a run or resume a saved one, and return its state, saved with the next call approved."""
        start = await RunState.from_string(self.agent, saved) if saved else "Go on."
        result = await Runner.run(self.agent, start, run_config=RunConfig(model=model, tracing_disabled=True))
        state = result.to_state()
        for call in result.interruptions:
            state.approve(call)
        return state.to_string()

    def require_approval(self, session=None):
        self.agent = Agent(name="test", **toolproxy(session=session))
        for tool in self.agent.tools:
            tool.needs_approval = True

    async def test_an_approved_write_runs_once_however_often_its_state_is_resumed(self):
        ids = (lambda _: uuid.uuid4().hex, lambda turn: f"call_{turn}", lambda _: "save")
        for cases_before, (call_id, session) in enumerate(itertools.product(ids, (None, self.tag))):
            self.require_approval(session)
            model = SavingModel(self.tag, 1, call_id)
            for conversations in (1, 2):
                saved = await self.approve_next(model)
                await self.approve_next(model, saved)
                await self.approve_next(model, saved)
                self.assertEqual(self.runs(), 2 * cases_before + conversations)

    async def test_a_later_write_is_its_own_in_each_run_that_goes_on_from_one_saved_state(self):
        self.require_approval()
        model = SavingModel(self.tag, 2, lambda turn: f"call_{turn}")
        saved = await self.approve_next(model)
        for _ in range(2):
            await self.approve_next(model, await self.approve_next(model, saved))
        self.assertEqual(self.runs(), 3)
