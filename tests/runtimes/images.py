"""OCI image archives, made here."""

import gzip
import hashlib
import io
import json
import tarfile


def layer(*members):
    """Each member is (name, bytes) for a file, (name, text) for a symbolic link, or a TarInfo."""
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as tar:
        for member in members:
            if isinstance(member, tarfile.TarInfo):
                tar.addfile(member)
                continue
            info = tarfile.TarInfo(member[0])
            if isinstance(member[1], str):
                info.type, info.linkname = tarfile.SYMTYPE, member[1]
                tar.addfile(info)
            else:
                info.size, info.mode = len(member[1]), 0o4700
                tar.addfile(info, io.BytesIO(member[1]))
    return content.getvalue()


def image(*layers, architecture="amd64", env=(), listing=lambda own: [own]):
    """`listing` turns the manifest's descriptor into those that the index has."""
    blobs = {}

    def blob(content):
        digest = hashlib.sha256(content).hexdigest()
        blobs[f"blobs/sha256/{digest}"] = content
        return {"digest": f"sha256:{digest}", "size": len(content)}

    config = blob(json.dumps({"os": "linux", "architecture": architecture, "config": {"Env": list(env)}}).encode())
    manifest = {"schemaVersion": 2, "config": config, "layers": [blob(gzip.compress(each, 0)) for each in layers]}
    index = json.dumps({"schemaVersion": 2, "manifests": listing(blob(json.dumps(manifest).encode()))}).encode()
    return layer(("oci-layout", b'{"imageLayoutVersion":"1.0.0"}'), ("index.json", index), *blobs.items())
