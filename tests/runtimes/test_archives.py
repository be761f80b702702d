import contextlib
import io
import json
import tarfile
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloche.core.errors import InvalidInput
from cloche.runtimes.archives import unpack
from tests.runtimes.images import image, layer


def files(root):
    return {
        str(path.relative_to(root)): path.read_bytes()
        for path in root.rglob("*")
        if path.is_file() and not path.is_symlink()
    }


def hard_link(name, target):
    info = tarfile.TarInfo(name)
    info.type, info.linkname = tarfile.LNKTYPE, target
    return info


def test_layers_apply_in_order_with_their_whiteouts(tmp_path):
    lower = layer(("a/old", b"1"), ("b/gone", b"2"), ("b/kept", b"3"), ("usr/bin/x", b"4"), ("bin", "/usr/bin"))
    upper = layer(
        ("a/new", b"5"), ("a/.wh..wh..opq", b""), ("b/.wh.gone", b""), ("bin/y", b"6"), hard_link("c", "bin/y")
    )
    assert unpack(io.BytesIO(image(lower, upper, env=["A=b=c"])), tmp_path / "root") == {"A": "b=c"}
    assert files(tmp_path / "root") == {"a/new": b"5", "b/kept": b"3", "usr/bin/x": b"4", "usr/bin/y": b"6", "c": b"6"}
    assert (tmp_path / "root/c").stat().st_mode & 0o7777 == 0o755


def test_folder_that_replaces_a_link_hides_nothing_where_the_link_led(tmp_path):
    folder = tarfile.TarInfo("data")
    folder.type = tarfile.DIRTYPE
    lower, upper = (
        layer(("real/kept", b"1"), ("data", "real")),
        layer(folder, ("data/.wh..wh..opq", b""), ("data/a", b"2")),
    )
    unpack(io.BytesIO(image(lower, upper)), tmp_path / "root")
    assert files(tmp_path / "root") == {"real/kept": b"1", "data/a": b"2"}


OTHER = {"digest": "sha256:" + "0" * 64}


@pytest.mark.parametrize(
    "beside",
    [
        OTHER | {"annotations": {"io.containerd.manifest.subject": "sha256:1"}},
        OTHER | {"platform": {"os": "windows", "architecture": "amd64"}},
        OTHER | {"platform": {"os": "linux", "architecture": "amd64", "variant": "v4"}},
    ],
)
def test_image_is_told_from_what_is_listed_beside_it(tmp_path, beside):
    unpack(io.BytesIO(image(layer(("f", b"1")), listing=lambda own: [own, own, beside])), tmp_path / "root")
    assert files(tmp_path / "root") == {"f": b"1"}


def test_archive_of_several_images_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match="several images"):
        unpack(io.BytesIO(image(layer(), listing=lambda own: [OTHER, own])), tmp_path / "root")


def test_older_docker_archives_are_read(tmp_path):
    manifest = json.dumps([{"Config": "c.json", "Layers": ["1/layer.tar"]}]).encode()
    config = b'{"os": "linux", "architecture": "amd64"}'
    archive = layer(("manifest.json", manifest), ("c.json", config), ("1/layer.tar", layer(("./f", b"1"))))
    unpack(io.BytesIO(archive), tmp_path / "root")
    assert files(tmp_path / "root") == {"f": b"1"}


@pytest.mark.parametrize(
    ("archive", "said"),
    [
        (image(layer(("../escape", b"x"))), "leaves its root"),
        (image(layer(hard_link("a", "../../etc/passwd"))), "leaves its root"),
        (image(layer(("a", "a"), ("a/b", b""))), "loop of links"),
        (image(layer(), architecture="riscv64"), "linux/riscv64"),
        (image(layer(("a", b"MARK"))).replace(b"MARK", b"DARK"), "does not match its digest"),
        (image(layer(("a", b"x")))[:3000], "not a whole OCI image"),
        (b"plain text", "not a whole OCI image"),
    ],
    ids=range(7),
)
def test_bad_image_is_refused_with_the_cause(tmp_path, archive, said):
    with pytest.raises(InvalidInput, match=said):
        unpack(io.BytesIO(archive), tmp_path / "root")


NAMES = st.lists(
    st.sampled_from(["a", "b", ".", ".wh.a", ".wh...", ".wh..wh..opq", "canary"]), min_size=1, max_size=3
).map("/".join)


@given(
    st.lists(
        st.tuples(NAMES, st.sampled_from([b"x", "..", "../..", "a/..", "b", "/", "OUTSIDE", "../canary"])), max_size=6
    )
)
def test_no_arrangement_of_links_reaches_outside(members):
    with tempfile.TemporaryDirectory() as name:
        outside = Path(name, "outside")
        outside.mkdir()
        (outside / "canary").write_bytes(b"safe")
        layers = [layer((path, str(outside) if what == "OUTSIDE" else what)) for path, what in members]
        with contextlib.suppress(InvalidInput):
            unpack(io.BytesIO(image(*layers)), outside / "root")
        assert sorted(path.name for path in Path(name).glob("*/*")) == ["canary", "root"]
        assert (outside / "canary").read_bytes() == b"safe"
