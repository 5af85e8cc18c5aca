"""A question as a form, or as text for an editor that has no forms.

Never as a permission request: an editor that allows everything would answer with the first choice in the user's name.
"""

from acp import RequestError

from yuuki_runtime.system.text import revealed
from yuuki_runtime.transports.acp.editor import Editor
from yuuki_runtime.transports.acp.runtime import Json, Runtime


async def ask_in_form(runtime: Runtime, editor: Editor, question: Json) -> Json:
    """The fields of `question.respond`."""
    choices = {revealed(choice): choice for choice in question["choices"]}
    properties = {"choice": {"type": "string", "title": "Choice", "enum": list(choices)}} if choices else {}
    properties["answer"] = {"type": "string", "title": "Or your own answer" if choices else "Answer"}
    form = {
        "mode": "form",
        "toolCallId": question["toolId"],
        "message": revealed(question["text"]),
        "requestedSchema": {"type": "object", "properties": properties},
    }
    try:
        result = await editor.ask(question["sessionId"], "elicitation/create", form)
    except RequestError:
        return {}
    match result:
        case {"action": "accept", "content": dict(filled)}:
            given = (filled.get(name) for name in properties)
            answers = (choices.get(text, text) for text in given if text and isinstance(text, str))
            return {"answer": "\n".join(answers) or None}
    return {}


def as_text(runtime: Runtime, question: Json) -> str:
    choices = "\n".join(f"{number}. {choice}" for number, choice in enumerate(question["choices"], 1))
    return revealed("\n\n".join(filter(None, (question["text"], choices))))


def meant(question: Json, typed: str) -> str:
    numbered = {str(number): choice for number, choice in enumerate(question["choices"], 1)}
    return str(numbered.get(typed.strip(), typed))
