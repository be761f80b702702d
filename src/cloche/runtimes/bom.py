"""A runtime's bill of materials, in CycloneDX 1.6."""

from urllib.parse import quote

from cloche.runtimes.runtime import Runtime


def bill_of_materials(runtime: Runtime) -> dict[str, object]:
    """Its Python and Python packages. The system's own libraries are the host's or the image's, and are not listed."""
    urls = {package: f"pkg:pypi/{quote(package.name)}@{quote(package.version)}" for package in runtime.packages}
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "component": {"type": "container", "bom-ref": runtime.id, "name": runtime.name, "version": runtime.id}
        },
        "components": [
            {"type": "platform", "bom-ref": "python", "name": "CPython", "version": runtime.python_version},
            *(
                {"type": "library", "bom-ref": url, "name": package.name, "version": package.version, "purl": url}
                for package, url in urls.items()
            ),
        ],
    }
