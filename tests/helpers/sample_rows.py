"""Four rows for the tests of reading, builders of other tools' forms of them, and ways to see what was read."""

import openpyxl
import pandas as pd

import mpc_eval
from tests.helpers.scorer import system

ASKED = ["Where is the ladder?", "Who fed the cat?", "Will it rain later?", "What did the vet say?"]
REPLIES = ["It is behind the shed.", "I fed her, twice.", "No, not before Sunday.", "She said to wait."]
GOLD = ["It is in the shed.", "Nobody fed her yet.", "Not before Monday, no.", "She said to come back."]
ROWS = [{"prediction": reply, "reference": gold} for reply, gold in zip(REPLIES, GOLD, strict=True)]
TRIPLES = list(zip(ASKED, REPLIES, GOLD, strict=True))
SHUFFLED = [2, 0, 3, 1]
FRAME = pd.DataFrame(ROWS)
BATCH_GOLD = [{"id": f"t{i}", "reference": gold} for i, gold in enumerate(GOLD)]


def figures(source, **options):
    """Rows and scores, with the share of the replies that their contexts hold."""
    found = system(source, metrics="bleu1,rougeL,dist1,context_copy", **options)
    values = {name: round(each["value"], 9) for name, each in found["metrics"].items()}
    return {"rows": found["rows"], "context_copy": 0, **values}


def warnings(source, **options):
    return " | ".join(mpc_eval.score(source, **options).warnings)


def contexts(source, **options):
    seen = []

    def collect(row):
        seen.append([(turn.speaker, turn.text) for turn in row.context])
        return 0

    mpc_eval.score(source, metrics=collect, **options)
    return seen


def chat(*texts):
    return [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)]


def batch(body):
    return [
        {"id": f"req_{9 - i}", "custom_id": f"t{i}", "response": body(REPLIES[i]), "error": None}
        for i in SHUFFLED
    ]


def completion(text, **choice):
    return {"status_code": 200, "body": {"choices": [{"message": {"content": text}, **choice}]}}


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path
