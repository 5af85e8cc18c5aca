"""The protocol over HTTP, for paired devices: commands by POST, everything else by server-sent events."""
