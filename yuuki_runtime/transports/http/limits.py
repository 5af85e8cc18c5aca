"""What a client may cost the daemon."""

from yuuki_runtime.protocol.limits import INPUT_LINE_BYTES, KIB

HEADERS = 100
HEAD_BYTES = 32 * KIB
# From a connection's start until it has shown a token, and from a later request's first byte to its last header.
HEAD_SECONDS = 10
# Of each kind: those that have shown no token, and those between requests.
WAITING_CONNECTIONS = 64

# More than a line, so that a line that is too long gets the protocol's own error.
BODY_BYTES = 2 * INPUT_LINE_BYTES
PAIRING_BODY_BYTES = 4 * KIB
# A body has this long, and a second more for each `BODY_BYTES_PER_SECOND` that has arrived.
BODY_SECONDS = 10
BODY_BYTES_PER_SECOND = 16 * KIB

# Fewer than the daemon's hosts, so that there is always room for `yuuki daemon revoke`.
STREAMS = 192
DEVICE_STREAMS = 64
DEVICE_POSTS = 64
DEVICE_BODY_BYTES = 2 * BODY_BYTES
# An event's id names them all, and has to fit a request's head when it comes back.
RESUMED_SESSIONS = 256

CODE_SECONDS = 300
WAITING_CODES = 64
WRONG_CODES = 5
