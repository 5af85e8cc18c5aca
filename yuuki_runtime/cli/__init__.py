"""The command line. Each subcommand is the module of its name."""

SUBCOMMANDS = {
    "run": "do one task and print the answer",
    "serve": "speak the protocol on stdin and stdout",
    "connect": "the same with the daemon, so that runs outlive the host",
    "daemon": "start, stop and install the daemon, and pair devices",
    "web": "open the web UI in a browser",
    "acp": "serve an editor that speaks the Agent Client Protocol",
    "replay": "check recordings against the engine, offline",
    "sessions": "list, search, fork, export and delete sessions",
    "key": "store, list and delete providers' keys",
    "policy": "check a command, or list and revoke grants",
    "trust": "accept the MCP servers, hooks and plugins that a project defines",
    "auth": "sign in with a ChatGPT subscription",
    "mcp": "add, list, remove and sign in to MCP servers",
    "doctor": "check the settings, the store, the model's key and the sandbox",
    "models": "list the providers, or one provider's models",
    "memory": "print what is remembered, and where",
    "usage": "show tokens and cost",
    "schema": "print the protocol's JSON Schema",
    "completion": "print a completion script for bash, zsh or fish",
}


def is_command_name(word: str) -> bool:
    """One plain word is a command, perhaps mistyped, and never a prompt to spend a request on."""
    return word.isascii() and word[:1].isalpha() and word.replace("-", "").isalnum()
