"""Reading one source as blocks of records, for each system in it.

A format or an export's adapter turns the source into ``Table`` objects. A shape says where a known producer keeps
our fields, and a ``FieldMap`` finds the others, which gives a ``MappedTable``. That is split by system and run,
joined to each file of references, and unfolded into turns if it holds whole conversations. ``Records`` then
converts a field when a metric asks for it.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from mpc_eval.data.acts import ActTokens
from mpc_eval.data.adapters.base import FAILED
from mpc_eval.data.adapters.shapes import reshaped
from mpc_eval.data.chats import without_reply
from mpc_eval.data.cleaning.pipeline import Cleaner
from mpc_eval.data.columns import messages as remarks
from mpc_eval.data.columns.field_map import FieldMap
from mpc_eval.data.conversation_records import ConversationReader
from mpc_eval.data.formats.wanted import Wanted
from mpc_eval.data.joins import Join
from mpc_eval.data.mapped import MappedTable
from mpc_eval.data.records import Records
from mpc_eval.data.references import ReferenceFile
from mpc_eval.data.schema import ALIASES, FIELDS, TURN_FIELDS
from mpc_eval.data.silence import NO_MARKERS, SilenceMarkers
from mpc_eval.data.source_info import SourceInfo
from mpc_eval.data.sources import Source
from mpc_eval.data.speech import Skipped, skipped_note
from mpc_eval.data.system_runs import RunItems, RunKey, by_run, check_run_keys
from mpc_eval.data.table import Order
from mpc_eval.data.turn_rows import pass_on_cleaned, turn_blocks
from mpc_eval.support.errors import InputError, excerpt, excerpts


@dataclass
class _Seen:
    """What one pass over the source has seen so far."""

    rows: Counter[RunKey] = field(default_factory=Counter)
    remarks: Counter[str] = field(default_factory=Counter)
    skipped: Counter[Skipped] = field(default_factory=Counter)
    first: MappedTable | None = None
    joins: list[Join] = field(default_factory=list)
    runs: RunItems = field(default_factory=RunItems)
    has_replies: bool = False


class RecordReader:
    """Reads one source. Iterate over ``blocks``, and then read the warnings in ``notes``."""

    def __init__(
        self,
        source: Source,
        gold: Sequence[ReferenceFile],
        wanted: Wanted,
        raw: bool = False,
        replies_optional: bool = False,
        silence: SilenceMarkers = NO_MARKERS,
    ) -> None:
        self.raw, self._replies_optional, self._silence = raw, replies_optional, silence
        self.source, self._gold = source, gold
        self._supplied = {name for file in gold for name in file.whole.columns}
        self.fields = FieldMap(source.label, wanted.requested, supplied=self._supplied)
        self._wanted = replace(wanted, supplied=self._supplied)
        self.act_tokens = ActTokens()
        self._cleaners: dict[RunKey, Cleaner] = {}
        self.notes: list[str] = []
        self.unanswered = 0
        """The number of references for which a system has no row."""
        self.has_replies = True
        """False for a file of labels or scores alone."""
        self.whole_conversations = False
        """Whether the rows are the turns of generated conversations, so that systems pair by dialogue."""
        self.read_as_log = False
        """Whether speech was separated from other entries, which the signature records."""

    def blocks(self, advance: Callable[[float], None] = lambda _: None) -> Iterator[tuple[RunKey, Records]]:
        """Each block with the system and the run that wrote it."""
        seen, conversations = _Seen(), ConversationReader(self.fields, self._wanted)
        for run_key, parts in self._joined_blocks(seen, conversations, advance):
            cleaner = self._cleaners.setdefault(run_key, Cleaner(self.raw))
            records = Records(parts, self.act_tokens, cleaner, self._silence)
            seen.has_replies = (
                seen.has_replies or records.timing is not None
            )  # a system may always stay silent
            seen.has_replies = seen.has_replies or any(text is not None for text in records.given_predictions)
            if parts[0].table.is_turns:
                pass_on_cleaned(parts[0], records.predictions)
            yield run_key, records
        self._finish(seen, conversations)

    def learnt_too_late(self) -> bool:
        """Whether a later block showed how an earlier one must be cleaned, so that the source needs a second read."""
        answers = [
            cleaner.learnt_too_late() for cleaner in self._cleaners.values()
        ]  # each call also resets a flag
        return self.act_tokens.learnt_too_late() or any(answers)

    def info(self) -> SourceInfo:
        """What is known after a complete pass."""
        return SourceInfo(
            label=self.source.label,
            read_again=self.blocks,
            columns=tuple(sorted(self.fields.names)),
            unused_columns=tuple(self.fields.unused()),
            own_fields=frozenset(self.fields.columns),
            fields=frozenset(name for fields in self.field_maps() for name in fields.columns),
            has_replies=self.has_replies,
            whole_conversations=self.whole_conversations,
            read_as_log=self.read_as_log,
            unanswered=self.unanswered,
            kept_tags=bool(self.act_tokens.kept_as_text),
        )

    def field_maps(self) -> list[FieldMap]:
        return [self.fields, *(gold.fields for gold in self._gold)]

    def absent(self, field: str, hint: str | None = None) -> InputError:
        """The error for a field that no row has."""
        names = sorted(set().union(*(fields.names for fields in self.field_maps())))
        column = self.fields.requested.get(field)
        if column:
            hint = remarks.respelt_option(field, column, names)
        return InputError(
            f"{self.source.label}: no row has {excerpt(column) if column else f'a {field}'}; "
            f"its fields: {excerpts(names)}. Name one with {hint or f'--field {field}=NAME'}"
        )

    def _joined_blocks(
        self, seen: _Seen, conversations: ConversationReader, advance: Callable[[float], None]
    ) -> Iterator[tuple[RunKey, list[MappedTable]]]:
        """The system's rows, then their rows in each file of references."""
        for block in self._mapped_tables(seen, advance):
            if seen.first is None:
                seen.first, seen.joins = block, [Join(gold, block, self._tables_again) for gold in self._gold]
            for run_key, own in by_run(block):
                before = seen.rows[run_key]
                seen.rows[run_key] += own.table.size
                if not before:
                    check_run_keys(seen.rows, own)
                if "run" in own.columns and "run" not in self.fields.requested:
                    seen.runs.add(run_key, own)
                parts = [own, *(join.part(own, before) for join in seen.joins)]
                if "turns" in own.columns:
                    self.whole_conversations = True
                    yield from ((run_key, turns) for turns in turn_blocks(parts, before, conversations))
                else:
                    yield run_key, parts

    def _mapped_tables(self, seen: _Seen, advance: Callable[[float], None]) -> Iterator[MappedTable]:
        for table in reshaped(self.source.tables(self._wanted, advance), self._wanted):
            seen.remarks.update(table.remarks)
            seen.skipped.update(table.skipped)
            self.fields.found.update(table.served)
            self.read_as_log |= not table.hidden.isdisjoint((TURN_FIELDS, ALIASES))
            if table.padding:
                waiting = max((gold.needed for gold in self._gold), default=0) - seen.rows.total()
                kept = table.take(range(min(max(waiting, 0), table.size)))
                if not self._gold:
                    seen.remarks["skipped the blank lines after its last reply: {count}"] += table.size
                table = replace(kept, padding=False)
            if table.size:
                yield without_reply(self.fields.apply(table))

    def _tables_again(self) -> Iterator[MappedTable]:
        return self._mapped_tables(_Seen(), lambda _: None)

    def _finish(self, seen: _Seen, conversations: ConversationReader) -> None:
        label = self.source.label
        if seen.first is None:
            raise InputError(f"{label}: has no rows")
        self._check_requested()
        conversations.check_agents(label)
        seen.runs.check(label)
        if (failed := seen.remarks[FAILED]) >= seen.rows.total():  # failures are not decisions to stay silent
            if not self._replies_optional:
                raise InputError(
                    f"{label}: all {failed:,} of its requests failed, so there are no replies to score"
                )
            seen.has_replies = False
        self.has_replies = seen.has_replies
        own_remarks = list(remarks.of_tables(seen.remarks))
        if skipped := seen.skipped + conversations.skipped:
            own_remarks.append(skipped_note(skipped))
            self.read_as_log |= skipped.keys() != {Skipped.SYSTEM_PROMPT}
        if not seen.has_replies:
            hint = remarks.reply_option(self.fields, seen.first.table)
            scorable = any(FIELDS[name].scorable for name in self.fields.columns.keys() & FIELDS)
            if not (scorable or self._replies_optional):
                if "prediction" in seen.first.table.implied:
                    raise InputError(f"{label}: no row has a reply ({'; '.join(own_remarks)})")
                raise self.absent("prediction", hint)
            if hint:
                own_remarks.append(f"has no replies; if a column holds them, name it, as in {hint}")
        self._check_lengths(seen)
        maps = self.field_maps()
        own_remarks += self._remarks_on_rows(seen)
        own_remarks += remarks.of_joins(self.fields, seen.joins)
        if seen.has_replies:
            own_remarks += remarks.of_fields(self.fields, seen.first, remarks.has_references(maps))
        self.notes = [note for fields in maps for note in fields.notes()]
        self.notes += [f"{label}: {remark}" for remark in own_remarks]
        self.notes += [
            f"{gold.label}: {each}" for gold in self._gold for each in remarks.of_tables(gold.remarks)
        ]

    def _check_requested(self) -> None:
        for name, column in self.fields.requested.items():
            # Among several systems, one may use our own name while the option is for another.
            served = (
                name in fields.found or fields.columns.get(name) == name for fields in self.field_maps()
            )
            if column and not any(served):
                raise self.absent(name)

    def _check_lengths(self, seen: _Seen) -> None:
        rows = min(seen.rows.values())
        for join in seen.joins:
            gold = join.gold
            if rows < gold.needed and join.by_position:
                raise InputError(
                    f"{self.source.label} has {rows:,} rows but {gold.label} has {gold.needed:,}: row {rows + 1:,} "
                    "has no prediction; without ids in both, the files must be equally long, including empty lines"
                )
            self.unanswered = max(self.unanswered, gold.needed - rows)

    def _remarks_on_rows(self, seen: _Seen) -> Iterator[str]:
        if len(self.source.paths) > 1:
            yield f"joined {len(self.source.paths):,} shards into one system"
        systems = len({run_key.system for run_key in seen.rows})
        if systems > 1:
            yield f"split into {systems} systems by {self.fields.columns['system'].partition(' as ')[0]!r}"
        if self.unanswered:
            from_batch = seen.first is not None and seen.first.table.order == Order.LOST
            cause = (
                "; append the batch's error file, so that its failed requests are counted"
                if from_batch
                else ""
            )
            yield f"has no row for {self.unanswered:,} of the references{cause}"
