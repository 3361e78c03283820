"""For tests that damage stored files."""

from support import lake, paimon


def flip(path, at, bit=1):
    data = bytearray(path.read_bytes())
    data[data.index(at) if isinstance(at, bytes) else at] ^= bit
    path.write_bytes(data)


def lake_ids(server, table, lake_format):
    if lake_format == "paimon":
        return paimon.values(server, table, "id")
    return lake.values(server, table, "id")
