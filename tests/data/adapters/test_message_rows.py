"""One message in each row, transcripts in a field, and chats in OpenAI's form."""

import pandas as pd
import pytest

import mpc_eval
from mpc_eval import InputError
from tests.helpers.exports import conversations, notes, said, save
from tests.helpers.sample_rows import contexts
from tests.helpers.scorer import scores, system, write

LINES = [("Ana", "Who has the tent?"), ("Bo", "I do."), ("Cy", "Good, thanks."), ("Ana", "See you.")]


@pytest.mark.parametrize("columns", [("speaker", "text"), ("Author", "Content"), ("user name", "message")])
@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv", "xlsx", "parquet", None])
def test_any_table_of_messages(tmp_path, columns, suffix):
    source = frame = pd.DataFrame(LINES, columns=columns)
    if suffix:
        source = tmp_path / f"chat.{suffix}"
        writer = {"jsonl": "json", "xlsx": "excel"}.get(suffix, suffix)
        getattr(frame, f"to_{writer}")(
            source, **{"orient": "records", "lines": suffix == "jsonl"} if writer == "json" else {}
        )
    assert said(source) == [LINES]


def test_silly_tavern(tmp_path):
    header = {"user_name": "Ana", "character_name": "Bo", "chat_metadata": {}}
    dates = [
        "June 19, 2023 2:20pm",
        "2023-6-19 @14h 21m 05s 123ms",
        1687184520000,
        "2023-06-19T14:23:00.000Z",
    ]
    rows = [
        {"name": name, "mes": text, "send_date": date, "swipes": ["x"]}
        for (name, text), date in zip(LINES, dates, strict=True)
    ]
    for number in (1, 2):
        write(
            tmp_path / f"chat{number}.jsonl",
            [header, *rows, {"name": "System", "is_system": True, "mes": "Saved."}],
        )
    assert said(tmp_path) == [LINES, LINES]
    assert [turn.time - 1687184400 for turn in conversations(tmp_path)[0].turns] == [0, 65, 120, 180]
    assert "skipped 2 entries that are not speech: 2 notices" in notes(tmp_path)


@pytest.mark.parametrize(
    "time",
    [
        "14 March 2024 21:05",
        "14-Mar-24 21:05:00",
        "Mar 14, 2024, 9:05 PM",
        "14.03.2024 21:05",
        "3/14/24 9:05 PM",
        45365.87847222,
        "45365,87847222",
        1710450300 * 10**6,
        1710450300 * 10**9,
    ],
)
def test_times_as_spreadsheets_write_them(time):
    assert conversations([{"speaker": "Al", "text": "Hi", "time": time}])[0].turns[0].time == 1710450300


def timed(times, **others):
    return [
        {"speaker": name, "text": text, "time": time, **others}
        for (name, text), time in zip(LINES, times, strict=True)
    ]


@pytest.mark.parametrize(
    "rows",
    [
        timed([45365.375, 45365.376, 45365.75, 45365.751]),
        timed([0.375, 0.376, 0.75, 0.751], date=45365),
        timed(["09:00", "09:01", "18:00", "18:01"], date=45365),
    ],
)
def test_serial_dates_give_the_right_sessions(tmp_path, rows):
    pd.DataFrame(rows).to_csv(path := tmp_path / "chat.csv", index=False)
    assert said(path) == [LINES[:2], LINES[2:]]
    assert conversations(path)[0].turns[0].time == pd.Timestamp("2024-03-14 09:00Z").timestamp()


def test_small_numbers_are_seconds_unless_all_could_be_serial_dates():
    assert said(timed([0, 5, 45365, 45370])) == [LINES[:2], LINES[2:]]
    with pytest.raises(InputError, match="45365 may be spreadsheet dates or seconds"):
        said(timed([45365, 45370, 45380, 45390]))


@pytest.mark.parametrize("link", ["1.1E+01", "1,10E+01", "１１", "11.0"])
def test_ids_link_however_a_spreadsheet_wrote_them(link):
    rows = [{"id": 11, "speaker": "Al", "text": "Tea?"}, {"speaker": "Bo", "text": "Yes.", "reply_to": link}]
    assert conversations(rows)[0].turns[1].reply_to == 0


def test_rounded_ids_are_refused():
    with pytest.raises(InputError, match=r"a spreadsheet rounded 1\.23457E\+17"):
        said([{"id": "1.23457E+17", "speaker": "Al", "text": "Tea?", "reply_to": None}])


def test_times_that_cannot_be_read_are_reported():
    assert "ignoring times such as 'noon'" in notes([{"speaker": "Al", "text": "Hi", "time": "noon"}])


def test_interleaved_rows_are_grouped_sorted_and_linked():
    rows = [
        {
            "conv_id": "a",
            "id": 7,
            "user_id": 2,
            "name": "Al",
            "text": "Yes.",
            "date": "14/02/2024",
            "time": "18:00",
            "parent_id": 5,
            "toxic": 1,
        },
        {
            "conv_id": "b",
            "id": 6,
            "user_id": 1,
            "name": "Al",
            "text": "Hi.",
            "date": "13/02/2024",
            "time": "10:00",
            "parent_id": 1,
            "toxic": 0,
        },
        {
            "conv_id": "a",
            "id": 5,
            "user_id": 1,
            "name": "Al",
            "text": "Tea?",
            "date": "13/02/2024",
            "time": "09:00",
            "parent_id": None,
            "toxic": 0,
        },
    ]
    found = [
        [(turn.speaker, turn.text, turn.reply_to) for turn in each.turns] for each in conversations(rows)
    ]
    assert found == [[("Al (2)", "Tea?", None), ("Al", "Yes.", 0)], [("Al (2)", "Hi.", None)]]
    assert scores(rows, "length", scores="toxic")["toxic"] == pytest.approx(1 / 3)
    assert system(rows, session_gap="1h")["units"] == 3


def test_a_model_column_names_systems_unless_it_follows_the_speakers():
    rows = [{"dialogue_id": 1, "speaker": name, "text": text} for name, text in LINES]
    two = [row | {"model": model} for model in "ab" for row in rows]
    assert [(each.name, each.rows) for each in mpc_eval.score(two).systems] == [("a", 4), ("b", 4)]
    mixed = [row | {"model": row["speaker"].lower()} for row in rows]
    assert [each.rows for each in mpc_eval.score(mixed).systems] == [4]


def test_unusual_columns_can_be_named(tmp_path):
    pd.DataFrame(LINES, columns=["who", "says"]).assign(game=[1, 1, 2, 2]).to_csv(
        tmp_path / "a.csv", index=False
    )
    fields = {"speaker": "who", "turns": "says", "dialogue_id": "game"}
    assert said(tmp_path / "a.csv", fields=fields) == [LINES[:2], LINES[2:]]
    assert system(tmp_path / "a.csv", fields=fields)["units"] == 2


@pytest.mark.parametrize("other", [{"reference": "Yes."}, {"context": ["Tea?"]}])
def test_rows_of_a_test_set_are_not_messages(other):
    with pytest.raises(InputError, match="--field prediction=text"):
        system([{"speaker": "Al", "text": "Yes, please.", **other}] * 2)


@pytest.mark.parametrize("label", ["{}: ", "**{}:** ", "[10:05] {}: ", "{}："])
@pytest.mark.parametrize("column", ["transcript", "dialogue", "text", "turns"])
def test_a_transcript_in_a_field(label, column):
    lines = [*LINES, ("Dr. Li", "Bring:\n- pegs: ten\nIt starts at 10:30, see https://example.org")]
    text = "\r\n".join(label.format(name) + line for name, line in lines)
    assert said([{"id": 1, column: text}]) == [lines]
    assert system([{"id": 1, column: text}])["rows"] == 5


def test_listed_participants_settle_the_labels_of_a_transcript():
    record = {"participants": ["Ana", "Bo"], "log": "Ana: Tea?\nNote: it is hot.\nBo: Yes."}
    assert said([record], fields={"turns": "log"}) == [[("Ana", "Tea?\nNote: it is hot."), ("Bo", "Yes.")]]


def message(role, name, content, **others):
    return {"role": role, "name": name, "content": content, **others}


CALL = message("assistant", "Bo", None, tool_calls=[{"id": "c1", "type": "function"}])
WITH_TOOLS = [
    message("user", "Ana", "Tent?"),
    CALL,
    {"role": "tool", "content": "{}"},
    message("assistant", "Bo", "Here."),
]


def test_tool_calls_in_turns_are_neither_rows_nor_context():
    records = [{"id": number, "turns": WITH_TOOLS} for number in range(4)]
    result = mpc_eval.score(records)
    assert (result.systems[0].rows, result.systems[0].empty) == (8, 0)
    assert "skipped 8 entries that are not speech: 4 tool calls, 4 tool results" in result.warnings[0]
    assert contexts(records[:1]) == [[], [("Ana", "Tent?")]]
    assert "turns:speech" in result.signature
    assert "turns:" not in mpc_eval.score([{"turns": LINES}]).signature


def test_a_link_survives_the_removal_of_a_tool_call():
    turns = [
        *WITH_TOOLS,
        message("user", "Ana", "Thanks.", reply_to=3),
        message("user", "Cy", "What?", reply_to=2),
    ]
    assert [turn.reply_to for turn in conversations([{"turns": turns}])[0].turns] == [None, None, 1, None]


def test_the_name_of_the_last_message_is_the_speaker():
    rows = [
        {
            "messages": [message("user", "Ana", "Tent?"), message("assistant", "Cy", "Cy: I have it.")],
            "reference": "I have it.",
        }
    ] * 2
    found = system(rows, by="speaker")
    assert (found["metrics"]["rougeL"]["value"], list(found["slices"]["speaker"])) == (100, ["Cy"])


def test_when_messages_are_a_whole_conversation(tmp_path):
    one_model = [{"messages": WITH_TOOLS}] * 3
    assert system(one_model)["rows"] == 3  # contexts with their replies
    assert system(one_model, agents="Ana")["rows"] == 3
    assert system([{"messages": [*WITH_TOOLS, message("assistant", "Cy", "Good.")]}] * 3)["rows"] == 9
    for source in (one_model[0], WITH_TOOLS, {"chat_history": WITH_TOOLS, "summary": "Here."}):
        assert system(save(tmp_path / "chat.json", source))["rows"] == 2


def test_the_output_of_executed_code_is_not_speech():
    history = [
        message("user", "Coder", "print(1)"),
        message("user", "runner", "exitcode: 0 (execution succeeded)\nCode output: 1"),
    ]
    history.append(message("user", "Computer_terminal", "There is no code for me to execute."))
    assert said([{"history": history}]) == said(history) == [[("Coder", "print(1)")]]


def test_a_history_beside_turns_or_a_reply_is_their_context():
    assert (
        system([{"history": WITH_TOOLS[:1], "turns": LINES, "name": "camp", "text": "A trip."}])["rows"] == 4
    )
    with pytest.raises(InputError, match="--agent needs whole conversations"):
        system([{"history": WITH_TOOLS, "prediction": "Good."}], agents="Bo")


def test_a_team_that_never_spoke_is_one_empty_reply():
    states = {"manager": {"message_thread": []}, "cook": {"type": "ChatAgentContainerState"}}
    found = system({"type": "TeamState", "agent_states": states})
    assert (found["rows"], found["empty"]) == (1, 1)
