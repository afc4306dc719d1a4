"""How much the server takes on. Together these bound its queue and its memory."""

MAX_BODY_BYTES = 100_000_000  # a 75 MB photo in base64
MAX_HELD_BYTES = 3 * MAX_BODY_BYTES  # the bodies of all requests under way
MAX_REQUESTS = 256  # under way at once
MAX_ROWS = 64  # in a request, and in a batch
UPLOAD_SECONDS = 120
