import pytest

from cloche.guest.tables import read_table


@pytest.fixture
def read(tmp_path, capsys):
    """`frame, line = read(content, name, **arguments)`."""

    def read(content, name="t.csv", **arguments):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        frame = read_table(path, **arguments)
        (line,) = capsys.readouterr().out.splitlines()
        return frame, line

    return read
