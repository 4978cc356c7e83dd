"""Records as other tools write them. Each function takes a row of replies, or a whole conversation."""


def _chat(row):
    return [{"role": "user", "content": row["prompt"]}, {"role": "assistant", "content": row["prediction"]}]


def chats(row):
    return {"messages": _chat(row), "labels": row["reference"], "response": row["prediction"]}


def batch(row):
    body = {"choices": [{"message": _chat(row)[-1]}]}
    return {"custom_id": f"row-{row['id']}", "response": {"status_code": 200, "body": body}}


def harness(row):
    return {"doc_id": row["id"], "filtered_resps": [row["prediction"]], "target": row["reference"]}


def opencompass(row):
    return {"origin_prompt": row["prompt"], "prediction": row["prediction"], "gold": row["reference"]}


def pipeline(row):
    return {"generated_text": _chat(row), "reference": row["reference"]}


def parlai(row):
    teacher = {"id": "teacher", "text": row["prompt"], "eval_labels": [row["reference"]]}
    return {"dialog": [[teacher, {"id": "model", "text": row["prediction"]}]], "context": []}


def promptfoo(row):
    return {
        "testIdx": row["id"],
        "provider": {"id": "model"},
        "prompt": {"raw": row["prompt"], "label": "chat"},
        "vars": {"question": row["prompt"]},
        "response": {"output": row["prediction"]},
        "testCase": {"assert": [{"type": "similar", "value": row["reference"]}]},
        "success": True,
        "score": 1,
    }


def mt_bench(row):
    return {"question_id": row["id"], "model_id": "model", "choices": [{"turns": [row["prediction"]]}]}


def inspect(row):
    output = {"choices": [{"message": _chat(row)[-1], "stop_reason": "stop"}]}
    return {"id": row["id"], "input": row["prompt"], "target": row["reference"], "output": output}


def mpceval(row):
    return {"next_message": row["prediction"], "next_speaker": "Ana", "reference": row["reference"]}


def _messages(conversation, speaker, **constant):
    turns = conversation["turns"]
    return {"messages": [{speaker: turn["speaker"], "content": turn["text"], **constant} for turn in turns]}


def autogen(conversation):
    return _messages(conversation, "source", type="TextMessage", models_usage=None)


def langgraph(conversation):
    return _messages(conversation, "name", type="ai", additional_kwargs={}, tool_calls=[])


def named_chat(conversation):
    return _messages(conversation, "name", role="assistant")


def transcript(conversation):
    return {"transcript": "\n".join(f"{turn['speaker']}: {turn['text']}" for turn in conversation["turns"])}


OF_REPLIES = {
    each.__name__: each
    for each in (chats, batch, harness, opencompass, pipeline, parlai, promptfoo, mt_bench, inspect, mpceval)
}
OF_CONVERSATIONS = {each.__name__: each for each in (autogen, langgraph, named_chat, transcript)}
