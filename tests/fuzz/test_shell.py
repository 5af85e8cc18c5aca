"""The policy's verdict on mangled commands. No command here is run, or shown to a shell."""

from tests.fuzz.mutating import fuzz, mutate_bytes
from tests.policy.test_table import EVERY, TABLE
from yuuki_runtime.policy.shell.parser import tokenize

_OPERATORS = rb"""' " ` \ $( ) ( { } ${ $(( )) [[ ]] [ ] <( << <<< <<- > >& | || && & ; ;; # ! * ? ~ = $ , .. / -"""
_WORDS = b"if then fi for in do done case env xargs cd"
_ODDITIES = [b"\n", b"\t", b"\r", b"\0", b" ", b"\\\n", b"$'\\x", b"{a,b}", b"{1..99999999999}", b"[z-a]", b"9" * 5000]
SYNTAX = [*_OPERATORS.split(), *(b" %b " % word for word in _WORDS.split()), *_ODDITIES, b" sh -c ", "你".encode()]
RULES = {"deny": {"command": ["git push *"], "read": ["**/*.key"]}, "ask": {"write": ["docs/**"]}}


@fuzz(12)
def test_any_text_gets_a_verdict_and_what_does_not_parse_is_not_allowed(scene, random):
    for _ in range(25):
        commands = random.choices(random.choice([EVERY, TABLE["reads"]]), k=random.choice([1, 1, 2]))
        text = random.choice([" ", "; ", " | "]).join(commands).encode()
        for _ in range(random.randint(1, 3)):
            text = mutate_bytes(random, text, SYNTAX)
        command, mode = text.decode(errors="replace"), random.choice(["plan", "ask", "ask", "auto"])
        sandbox, rules = random.random() < 0.5, random.choice([{}, RULES])
        verdict = scene.judge(command, mode, sandbox=sandbox, **rules)
        tokens = tokenize(command)
        if not (tokens and tokens.valid) and not (mode == "auto" and sandbox):
            assert verdict.decision != "allow", command
