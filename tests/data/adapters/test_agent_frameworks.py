"""Real group chats of AutoGen, AG2 and LangGraph with scripted models, scored as objects and as dumps."""

import asyncio
import dataclasses
import json

import pytest

import mpc_eval
from tests.helpers.exports import conversations, notes, said, save
from tests.helpers.scorer import system, write

pytestmark = pytest.mark.slow

TASK, PLAN, DOUBT = "Plan a picnic.", "Let us meet at noon by the lake.", "@planner noon is too hot."
THOUGHT = "I should check the weather first."


def weather(city: str) -> str:
    """The weather in a city."""
    return f"Sunny in {city}"


def check(sources, opener):
    expected = [(opener, TASK), ("planner", PLAN), ("critic", DOUBT)]
    own = system([{"turns": expected}], metrics="length,dist")
    for name, source in sources.items():
        assert said(source) == [expected], name
        assert conversations(source)[0].turns[2].addressee == "planner", name
        found = system(source, metrics="length,dist")
        assert (found["metrics"], found["empty"]) == (own["metrics"], 0), name
        assert system(source, agents="critic", metrics="length")["rows"] == 1, name
        assert "1 tool call, 1 tool result" in notes(source), name


def test_autogen(tmp_path):
    pytest.importorskip("autogen_agentchat")
    from autogen_agentchat.agents import AssistantAgent
    from autogen_agentchat.teams import RoundRobinGroupChat
    from autogen_core import FunctionCall
    from autogen_core.models import ChatCompletionClient, CreateResult, RequestUsage

    class Scripted(ChatCompletionClient):
        model_info = capabilities = {"function_calling": True, "vision": False, "family": "unknown"}
        create_stream = close = actual_usage = total_usage = count_tokens = remaining_tokens = None

        def __init__(self, *answers):
            self.answers = iter(answers)

        async def create(self, *_, **__):
            content = next(self.answers)
            thought = None if isinstance(content, str) else THOUGHT
            return CreateResult(
                finish_reason="stop", content=content, usage=RequestUsage(1, 1), cached=False, thought=thought
            )

    async def run():
        call = [FunctionCall("c1", '{"city": "Oslo"}', "weather")]
        planner = AssistantAgent("planner", Scripted(call, PLAN), tools=[weather], reflect_on_tool_use=True)
        agents = [planner, AssistantAgent("critic", Scripted(DOUBT)), AssistantAgent("cook", Scripted())]
        team = RoundRobinGroupChat(agents, max_turns=2)
        return await team.run(task=TASK), await team.save_state()

    result, state = asyncio.run(run())
    history = [message.dump() for message in result.messages]
    sources = {
        "result": result,
        "messages": result.messages,
        "record": [{"id": 1, "turns": result.messages}],
        "state": state,
        "saved result": save(tmp_path / "result.json", result.model_dump_json()),
        "saved history": save(tmp_path / "history.json", history),
        "saved lines": write(tmp_path / "history.jsonl", history),
        "saved state": save(tmp_path / "team_state.json", json.dumps(state, default=str, indent=1)),
    }
    check(sources, "user")
    assert "1 private thought" in notes(result)
    assert conversations(state)[0].participants == ["planner", "critic", "cook"]
    assert (
        mpc_eval.score(result, metrics="length").systems[0].rows == mpc_eval.score(state).systems[0].rows == 3
    )
    assert [each.units for each in mpc_eval.compare({"a": [result] * 3, "b": [state] * 3}).systems] == [3, 3]
    assert mpc_eval.gate(result, baseline=sources["saved result"]).passed


def test_ag2(tmp_path):
    autogen = pytest.importorskip("autogen")

    def agent(name, *answers):
        replies = iter(answers)
        own = autogen.ConversableAgent(name, llm_config=False, human_input_mode="NEVER")
        if answers:
            own.register_reply([autogen.Agent, None], lambda *_, **__: (True, next(replies)))
        return own

    call = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    user, planner, critic = (
        agent("Ana"),
        agent("planner", {"content": None, "tool_calls": [call]}, PLAN),
        agent("critic", DOUBT),
    )
    user.register_function({"weather": weather})
    order = iter([planner, user, planner, critic])
    chat = autogen.GroupChat(
        [user, planner, critic], [], max_round=5, speaker_selection_method=lambda *_: next(order)
    )
    result = user.initiate_chat(
        autogen.GroupChatManager(chat, llm_config=False, silent=True), message=TASK, silent=True
    )
    sources = {
        "result": result,
        "group": chat,
        "messages": chat.messages,
        "saved result": save(tmp_path / "result.json", dataclasses.asdict(result)),
        "saved messages": save(tmp_path / "messages.json", chat.messages),
    }
    check(sources, "Ana")


def test_langgraph(tmp_path):
    pytest.importorskip("langgraph")
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.load import dumpd, dumps
    from langchain_core.messages import AIMessage, messages_to_dict
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode

    def agent(name, *answers):
        model = GenericFakeChatModel(messages=iter(answers))
        return lambda state: {"messages": [model.invoke(state["messages"]).model_copy(update={"name": name})]}

    call = AIMessage("", tool_calls=[{"name": "weather", "args": {"city": "Oslo"}, "id": "c1"}])
    plan = AIMessage([{"type": "thinking", "thinking": THOUGHT}, {"type": "text", "text": PLAN}])
    graph = StateGraph(MessagesState)
    graph.add_node("planner", agent("planner", call, plan)).add_node("tools", ToolNode([weather]))
    graph.add_node("critic", agent("critic", DOUBT)).add_edge(START, "planner").add_edge("tools", "planner")
    graph.add_conditional_edges(
        "planner", lambda state: "tools" if state["messages"][-1].tool_calls else "critic"
    )
    compiled, config = graph.compile(InMemorySaver()), {"configurable": {"thread_id": "1"}}
    state = compiled.invoke({"messages": [("system", "You are a team."), ("user", TASK)]}, config)
    messages = state["messages"]
    sources = {
        "state": state,
        "snapshot": compiled.get_state(config),
        "messages": messages,
        "model_dump": write(tmp_path / "a.jsonl", [{"messages": [each.model_dump() for each in messages]}]),
        "messages_to_dict": save(tmp_path / "b.json", messages_to_dict(messages)),
        "wrapped messages_to_dict": save(tmp_path / "c.json", {"messages": messages_to_dict(messages)}),
        "dumpd": save(tmp_path / "d.json", dumpd(messages)),
        "dumps": save(tmp_path / "e.json", dumps(state, pretty=True)),
        "thread": save(tmp_path / "f.json", {"values": dumpd(state), "next": []}),
    }
    check(sources, "human")
    assert mpc_eval.score(state, metrics="length").systems[0].rows == 3
