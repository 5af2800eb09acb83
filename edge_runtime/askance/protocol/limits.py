"""Every size limit of the protocol. docs/mqtt.md lists them."""

KIB, MIB = 2**10, 2**20

MAX_MODEL_BYTES = 128 * MIB
MAX_UPLOAD_BYTES = 128 * MIB

# With its envelope, a chunk passes brokers that stop at 64 KB.
CHUNK_BYTES = 48 * KIB
SMALL_CHUNK_BYTES = 4 * KIB
CHUNKS_A_PULL = 4
MAX_SEALED_BYTES = 60 * KIB
MAX_GREETING_BYTES = 8 * KIB
# Far less than a chunk, so that alerts still flow through a broker that refuses chunks.
BATCH_BYTES = 6 * KIB

MAX_ROTATIONS = 32
MAX_COMMANDS = 16  # in one message; more wait their turn
MAX_COMMAND_NAMES_BYTES = 2 * KIB  # the sensors that one command names
MAX_OPEN_ALERTS = 128  # listed in a report
MAX_TEXT = 400  # characters of a reason or a problem
