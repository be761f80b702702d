"""Wheels of a package that no index has."""

import zipfile


def wheel_in(folder, version="2.0", source="", **more_files):
    path, info = folder / f"pebble-{version}-py3-none-any.whl", f"pebble-{version}.dist-info"
    with zipfile.ZipFile(path, "w") as members:
        for name, text in {"pebble.py": f"VERSION = {version!r}\n{source}", **more_files}.items():
            members.writestr(name, text)
        members.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: pebble\nVersion: {version}\n")
        members.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        members.writestr(f"{info}/RECORD", "")
    return path
