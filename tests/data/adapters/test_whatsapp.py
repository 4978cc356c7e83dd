"""WhatsApp's text exports, in the layouts of several phones and languages."""

from datetime import UTC, datetime

import pytest

from mpc_eval import InputError
from tests.helpers.exports import conversations, notes, said, save, zipped
from tests.helpers.scorer import system

EVENING = datetime(2023, 8, 15, 21, 5, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "stamp",
    [
        "15/08/2023, 21:05 - ",
        "8/15/23, 9:05\u202fPM - ",
        "15/8/23, 9:05 p.\u00a0m. - ",
        "15.08.23, 21:05 - ",
        "15.08.23, 9:05 nachm. - ",
        "15/08/2023 à 21:05 - ",
        "15-08-2023 21:05 - ",
        "15/08/23 21.05 - ",
        "2023-08-15, 9:05 p.m. - ",
        "2023/8/15 下午9:05 - ",
        "2023. 8. 15. 오후 9:05 - ",
        "١٥\u200f/٨\u200f/٢٠٢٣، ٩:٠٥ م - ",
        "[8/15/23, 9:05:00 PM] ",
        "[15.8.2023 klo 21.05.00] ",
        "[2023/08/15 21:05:00] ",
        "15/08/2023, 21:05:00: ",
        "[21:05, 15/08/2023] ",
        "15/08/2023,\u00a021:05\u00a0-\u00a0",
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_time_stamps(tmp_path, stamp, line_end):
    lines = [
        f"\ufeff{stamp}Ana added Bo",
        f"{stamp}Ana: Plan: tea",
        "",
        "at 10:30 - or later",
        f"{stamp}Bo: Yes.",
        "",
    ]
    (found,) = conversations(save(tmp_path / "chat.txt", line_end.join(lines)))
    assert [(turn.speaker, turn.text, turn.time) for turn in found.turns] == [
        ("Ana", "Plan: tea\n\nat 10:30 - or later", EVENING),
        ("Bo", "Yes.", EVENING),
    ]


@pytest.mark.parametrize(
    ("entry", "text"),
    [
        ("Ana: <Media omitted>", None),
        ("Ana: <Medien ausgeschlossen>", None),
        ("Ana: <メディアなし>", None),
        ("Ana: <Médias omis>\nLa vue", "La vue"),
        ("Ana: IMG-20230815-WA0001.jpg (bifogad fil)\nLook", "Look"),
        ("Ana: \u200eplan.pdf (Datei angehängt)\nplan.pdf", None),
        ("Ana: Se eliminó este mensaje.", None),
        ("Ana: null", None),
        ("Ana: Standort: https://maps.google.com/?q=1.5,2.5", None),
        ("Ana: POLL:\nTea?\nOPTION: Yes (1 vote)", None),
        ("Ana: ", None),
        ('Ana changed the subject from "a" to "Plan: b"', None),
        ("Ana: At nine <This message was edited>", "At nine"),
        ("Ana: <3 see main.py (the new one)", "<3 see main.py (the new one)"),
        ("Ana: use <div>", "use <div>"),
        ("Ana: This message was deleted by mistake, sorry", "This message was deleted by mistake, sorry"),
    ],
)
def test_android_placeholders(tmp_path, entry, text):
    path = save(tmp_path / "chat.txt", f"15/08/2023, 21:05 - Bo: Hi\n15/08/2023, 21:06 - {entry}\n")
    assert said(path) == [[("Bo", "Hi"), *([("Ana", text)] if text else [])]]


@pytest.mark.parametrize(
    ("mark", "entry", "text"),
    [
        ("", "Club: \u200eAna hat Bo hinzugefügt.", None),
        ("\u200e", "Ana: \u200eBild weggelassen", None),
        ("\u200e", "Ana: \u200e<Anhang: 001-PHOTO.jpg>", None),
        ("\u200e", "Ana: plan.pdf • \u200e2 Seiten \u200eDokument weggelassen", None),
        ("\u200e", "Ana: Schau mal \u200eBild weggelassen", "Schau mal"),
        ("", "~\u202fAna: Um neun \u200e<Diese Nachricht wurde bearbeitet.>", "Um neun"),
    ],
)
def test_ios_marks_its_own_text_in_any_language(tmp_path, mark, entry, text):
    save(
        tmp_path / "club/_chat.txt", f"[15.08.23, 21:05:00] Bo: Hi\r\n{mark}[15.08.23, 21:06:00] {entry}\r\n"
    )
    assert said(zipped(tmp_path / "club", tmp_path / "club.zip")) == [
        [("Bo", "Hi"), *([("Ana", text)] if text else [])]
    ]


def test_a_title_is_skipped(tmp_path):
    path = save(
        tmp_path / "chat.txt", "Club chat\n\n15/08/2023, 21:05 - Bo: Hi\n15/08/2023, 21:06 - Ana: Hello\n"
    )
    assert said(path) == [[("Bo", "Hi"), ("Ana", "Hello")]]


def test_mentions(tmp_path):
    entries = [
        "\u202a+44 7700 900123\u202c: Hi",
        "Ana Li: @447700900123 hello",
        "Bo: @\u2068Ana Li\u2069 tea?",
        "Bo: a@bo.org",
    ]
    (found,) = conversations(
        save(tmp_path / "chat.txt", "".join(f"15/08/2023, 21:05 - {each}\n" for each in entries))
    )
    assert [turn.addressee for turn in found.turns] == [None, "+44 7700 900123", "Ana Li", None]


def dated(tmp_path, *stamps):
    return save(tmp_path / "chat.txt", "".join(f"{stamp} - Ana: Hi\n" for stamp in stamps))


def test_an_ambiguous_date_order_stops_if_it_changes_the_conversations(tmp_path):
    path = dated(tmp_path, "01/02/2023, 23:59", "02/02/2023, 00:01")
    with pytest.raises(InputError, match=r"date order is ambiguous: '01/02/2023'.*--date-order dmy"):
        system(path)
    assert [system(path, date_order=order)["units"] for order in ("dmy", "mdy")] == [1, 2]


def test_otherwise_it_is_reported_and_no_time_is_guessed(tmp_path):
    path = dated(tmp_path, "01/02/2023, 10:00", "03/02/2023, 10:00")
    assert "date order is ambiguous" in notes(path)
    assert [each.turns[0].time for each in conversations(path)] == [None, None]


def test_the_order_of_the_messages_can_settle_it(tmp_path):
    path = dated(tmp_path, "05/01/2023, 10:00", "02/03/2023, 10:00")
    assert datetime.fromtimestamp(conversations(path)[0].turns[0].time, UTC).month == 1


def test_dates_that_fit_no_order(tmp_path):
    with pytest.raises(
        InputError, match="'08/15/2023' is not day first, and '15/08/2023' is not month first"
    ):
        system(dated(tmp_path, "15/08/2023, 10:00", "08/15/2023, 10:00"))
    with pytest.raises(InputError, match="'15/08/2023' is not a date in the order mdy"):
        system(dated(tmp_path, "15/08/2023, 10:00"), date_order="mdy")


def test_lines_can_still_be_scored_as_they_are(tmp_path):
    path = dated(tmp_path, "15/08/2023, 10:00")
    assert system(path, input_format="text", metrics="length")["metrics"]["length"]["value"] > 1
    assert (
        system(save(tmp_path / "replies.txt", "15/08/2023 10:00 - that is when.\nYes: it is.\n"))["rows"] == 2
    )
