"""A session's turns, as the next model request will carry them."""

from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from yuuki_runtime.protocol.conversation import (
    AssistantTurn,
    Block,
    Briefing,
    Call,
    CallResult,
    Covers,
    Sight,
    Text,
    Turn,
    UserTurn,
)
from yuuki_runtime.protocol.records import Mode

# The mode is told among the turns, since a change to the system prompt would cost the provider's cache.
_MODE_NOTES = {
    mode: UserTurn(text=f"[From here on the session is in {mode} mode{meaning}]", reminder=True)
    for mode, meaning in {
        "plan": ". While it is, only investigate, and present a plan, with exit_plan_mode if you have that tool.",
        "ask": ". You may make changes, and the user is asked to approve them.",
        "auto": ". You may make changes, and the user is asked only about risky ones.",
        "full": ". You may make changes, and nobody is asked, so take care.",
    }.items()
}
_LEFT_OUT = "[Left out, because the provider's moderation refused a request that held it.]"
_STOPPED = UserTurn(
    text="[The user stopped you here. What they asked for last no longer holds, unless they ask you to go on.]",
    reminder=True,
)
# A shorter result would hardly shrink.
SHORTEST_LET_GO = 600
_QUOTED_CHARACTERS = 100
# They instruct the model, or cannot be had again.
_NEVER_LET_GO = ("skill", "ask_user", "exit_plan_mode", "delegate")


class History:
    """`stored` has turns by their record's `pos`. The newest summary stands in for those that it covers.

    What the summary at `rests_on` covers was never loaded, so this history is void once that summary changes.
    """

    SUMMARY = 0
    # The place of the answer that is being asked for.
    NEXT = -1

    def __init__(self, stored: dict[int, Turn], rests_on: int = 0) -> None:
        self.stored = stored
        self.rests_on = rests_on
        # What a model derives from the turns. It holds as long as they only grow.
        self.cache: dict[str, Any] = {}
        self._visible: dict[int, Turn] | None = None
        self._summarised_at = self._last_sent = 0
        self._let_go_at, self._let_go = 0, Covers(0, [])
        self._sent: list[Turn] = []
        # The mode and the news that `_sent` was made with, until a turn changes.
        self._sent_with: tuple[Mode, dict[int, UserTurn]] | None = None

    def note(self, pos: int, turn: Turn | None) -> None:
        """Add or replace a record's turn; None removes it."""
        self._sent_with = None
        if turn is None:
            self.stored.pop(pos, None)
        elif pos in self.stored or pos > next(reversed(self.stored), 0):
            self.stored[pos] = turn
        else:
            self.stored, self._visible = dict(sorted({**self.stored, pos: turn}.items())), None
        if pos <= self._last_sent or pos in (self._summarised_at, self._let_go_at) or _stands_for_others(turn):
            self.cache.clear()
            self._visible = None
        elif self._visible is not None:
            _show(self._visible, pos, turn)

    def turns(self, mode: Mode, briefings: dict[int, Briefing]) -> list[Turn]:
        """For a request in this mode. The system text has the first of the `briefings`, and the rest become notes."""
        news = {pos: _news(briefings[before], briefings[pos]) for before, pos in pairwise(briefings)}
        # Each request is made twice, first to see whether it fits.
        if self._sent_with == (mode, news):
            return self._sent
        turns, self._sent_with = _with_notes(self.visible(), mode, news), (mode, news)
        # The note before a request that got no answer goes, if the mode has changed since.
        if turns[: len(self._sent)] != self._sent:
            self.cache.clear()
        self._sent, self._last_sent = turns, next(reversed(self.stored), 0)
        return turns

    def briefings(self) -> dict[int, Briefing]:
        """The one in the system text, and then each change that the model was told, by the place of its answer."""
        found: dict[int, Briefing] = {}
        for pos, turn in self.visible().items():
            # A summary's briefing is newer than those of the turns that it leaves standing.
            if not isinstance(turn, CallResult) and turn.briefing and not self.SUMMARY < pos < self._summarised_at:
                if turn.briefing.in_system:
                    found.clear()
                found[pos] = turn.briefing
        return found

    def first_mode(self) -> Mode | None:
        """The mode of the earliest request that the model can still see."""
        return next((x.mode for x in self.visible().values() if not isinstance(x, CallResult) and x.mode), None)

    def visible(self) -> dict[int, Turn]:
        if self._visible is None:
            self._visible, self._summarised_at, through = {}, 0, 0
            for pos, turn in reversed(self.stored.items()):
                if isinstance(turn, UserTurn) and turn.covers:
                    self._summarised_at, through = pos, turn.covers.through
                    self._visible[self.SUMMARY] = self._summary(turn, turn.covers.verbatim)
                    break
            marks = [(pos, x.lets_go) for pos, x in self.stored.items() if isinstance(x, UserTurn) and x.lets_go]
            self._let_go_at, self._let_go = marks[-1] if marks else (0, Covers(0, []))
            for pos in self.stored:
                if pos > through:
                    _show(self._visible, pos, self._as_sent(pos))
        return self._visible

    def _as_sent(self, pos: int) -> Turn:
        is_old = pos <= self._let_go.through and pos not in self._let_go.verbatim
        return let_go(self.stored[pos]) if is_old else self.stored[pos]

    def last_answer(self) -> AssistantTurn | None:
        return next((turn for turn in reversed(self.visible().values()) if isinstance(turn, AssistantTurn)), None)

    def last_place(self) -> int:
        """Of the stored turn that a request ends with; 0 if there is none."""
        return next(reversed(self.visible()), self.SUMMARY) or self._summarised_at

    def reported(self) -> AssistantTurn | None:
        """The last turn with a size that the provider reported and that still holds."""
        for pos, turn in reversed(self.visible().items()):
            if pos < max(self._summarised_at, self._let_go_at):
                break
            if isinstance(turn, AssistantTurn) and turn.tokens:
                return turn
        return None

    def sent(self) -> dict[int, Turn]:
        """The stored turns whose own content a request carries. A summary and what it quotes are apart here."""
        visible, summary = self.visible(), self.stored.get(self._summarised_at)
        places = [pos for pos in visible if pos != self.SUMMARY]
        if isinstance(summary, UserTurn) and summary.covers:
            places = [self._summarised_at, *summary.covers.verbatim, *places]
        return {pos: self._as_sent(pos) for pos in places if (turn := self.stored.get(pos)) and not turn.refused}

    def sights(self, path: str) -> list[Sight]:
        """What the model had of a file when it made its newest calls, and what those have written."""
        found: list[Sight] = []
        unseen: list[Sight] = []
        for turn in self.sent().values():
            if isinstance(turn, CallResult):
                for sight in turn.sight, *turn.more_sights:
                    if sight and sight.path == path:
                        (unseen if sight.start else found).append(sight)
            elif isinstance(turn, AssistantTurn):
                found += unseen
                unseen.clear()
        return found

    def user_turns_from(self, first: int) -> list[int]:
        """Their places; if there are none, that of the last one."""
        places = [pos for pos, x in self.stored.items() if isinstance(x, UserTurn) and not (x.covers or x.reminder)]
        return [pos for pos in places if pos >= first] or places[-1:]

    def _summary(self, summary: UserTurn, verbatim: list[int]) -> UserTurn:
        asked = [x for pos in verbatim if isinstance(x := self.stored.get(pos), UserTurn) and not x.refused]
        parts = [f"[A summary of the session so far:]\n{_LEFT_OUT if summary.refused else summary.text}"]
        kept = {} if summary.refused else summary.kept
        # A skill that the user called for can be their last prompt too.
        parts += [f"[{heading}:]\n{text}" for heading, text in kept.items() if all(text != x.text for x in asked)]
        for turn in asked:
            parts += [f"[What I asked last, word for word:]\n{turn.text}", *[_STOPPED.text] * turn.stopped]
        images = tuple(image for turn in asked for image in turn.images)
        text = "\n\n".join(parts)
        return UserTurn(text=text, images=images, mode=summary.mode, briefing=summary.briefing, stopped=summary.stopped)


def let_go(turn: Turn) -> Turn:
    """Without its images, and with a stub in place of a long result."""
    if isinstance(turn, AssistantTurn) or (isinstance(turn, CallResult) and turn.name in _NEVER_LET_GO):
        return turn
    if isinstance(turn, CallResult) and len(text := turn.text) >= SHORTEST_LET_GO:
        stub = (
            f"[To make room, only the ends of this {turn.name} result of {len(text):,} characters are left. If you "
            f"need the rest, look again, but do not repeat what changes things.]\n"
            f"{text[:_QUOTED_CHARACTERS]}\n[…]\n{text[-_QUOTED_CHARACTERS:]}"
        )
        # What the model wrote is still in its call, but what it read is gone.
        turn = replace(turn, text=stub, sight=None if turn.sight and turn.sight.start else turn.sight)
    if not turn.images:
        return turn
    sizes = ", ".join(f"{image.width}x{image.height}" for image in turn.images)
    note = f"[To make room, the images here ({sizes}) are gone. Read the file again, or ask the user, if you need one.]"
    return replace(turn, text=f"{turn.text}\n{note}", images=())


def _stands_for_others(turn: Turn | None) -> bool:
    return isinstance(turn, UserTurn) and bool(turn.covers or turn.lets_go)


def _is_placed(turn: Turn) -> bool:
    return not isinstance(turn, AssistantTurn) and turn.placed


def _news(old: Briefing, new: Briefing) -> UserTurn:
    parts = [f"[Today is {new.date}.]"] if new.date != old.date else []
    added = [section for section in new.instructions if section not in old.instructions]
    for section in old.instructions:
        if section not in new.instructions:
            start = section.partition("\n")[0][:200]
            parts.append(f'[The earlier part of your instructions that begins "{start}" no longer holds.]')
    parts += [f"[From here on, this is part of your instructions:]\n{section}" for section in added]
    return UserTurn(text="\n\n".join(parts), reminder=True)


def _with_notes(visible: dict[int, Turn], mode: Mode, news: dict[int, UserTurn]) -> list[Turn]:
    """Each answer keeps what its request told, so every later request has the same notes in the same places."""
    turns: list[Turn] = []
    told: Mode | None = None
    # A note follows the results of the last answer's calls, and comes before what the user has said since.
    place = 0

    def tell(now: Mode) -> Mode:
        # Until it is told otherwise, a model takes it that it may make changes.
        if told or now == "plan":
            turns.insert(place, _MODE_NOTES[now])
        return now

    for pos, turn in visible.items():
        said = (turn, _STOPPED) if turn.stopped else (turn,)
        if isinstance(turn, CallResult):
            turns += said
            place = len(turns)
            continue
        if pos in news:
            turns.insert(place, news[pos])
        if turn.mode and turn.mode != told:
            told = tell(turn.mode)
        turns += said
        if turn.mode or isinstance(turn, AssistantTurn):
            place = len(turns)
    if History.NEXT in news:
        turns.insert(place, news[History.NEXT])
    if mode != told:
        tell(mode)
    return turns


def _show(visible: dict[int, Turn], pos: int, turn: Turn | None) -> None:
    if turn is None or _is_empty(turn) or _stands_for_others(turn) or _is_placed(turn):
        visible.pop(pos, None)
    elif turn.refused:
        _show(visible, pos, replace(_left_out(turn), stopped=turn.stopped))
    elif isinstance(turn, CallResult) and not turn.call_id:
        outcome = f"[The {turn.name} call that I made {'did not succeed' if turn.failed else 'returned'}:]"
        visible[pos] = UserTurn(text=f"{outcome}\n{turn.text or '(no output)'}", images=turn.images)
    else:
        visible[pos] = turn


def _left_out(turn: Turn) -> Turn:
    """Calls keep their results, as every wire demands."""
    if isinstance(turn, UserTurn):
        return UserTurn(text=_LEFT_OUT)
    if isinstance(turn, CallResult):
        outcome = (
            "The call did not succeed. If it ran, it may have done part of its work, so check before you repeat it."
            if turn.failed
            else "The call itself succeeded and what it changed stands, so do not repeat it."
        )
        text = f"{_LEFT_OUT} {outcome} Do not fetch the same content again: go on without it, or tell the user."
        return CallResult(call_id=turn.call_id, name=turn.name, text=text, failed=turn.failed)
    calls: list[Block] = [Call(id=x.id, name=x.name, arguments="{}") for x in turn.blocks if isinstance(x, Call)]
    # Without a model's name, the wires do not expect its signatures.
    return AssistantTurn(model="", blocks=[Text(text=_LEFT_OUT), *calls], mode=turn.mode, briefing=turn.briefing)


def _is_empty(turn: Turn) -> bool:
    """Providers refuse an assistant message with neither text nor a call."""
    return isinstance(turn, AssistantTurn) and not any(
        isinstance(block, Call) or (isinstance(block, Text) and block.text.strip()) for block in turn.blocks
    )
