"""Published API descriptions. They name real hosts: always give them a mock as their backend."""

import atexit
import functools
import gzip
import shutil
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

from .paths import NODE_MODULES, shared


class Entry(NamedTuple):
    file: str
    operations: int


# Files are relative to ../shared/corpus/openapi, except GitHub's, which comes from npm.
OPENAPI = {
    "open-meteo": Entry("open-meteo.yml", 1),
    "petstore": Entry("petstore.yaml", 19),
    "museum": Entry("museum.yaml", 8),
    "alertmanager": Entry("alertmanager.yaml", 9),
    "kubernetes": Entry("kubernetes-apps-v1.json", 77),
    "gitea": Entry("gitea.json", 413),
    "slack": Entry("slack-web.json.gz", 174),
    "twilio": Entry("twilio-api-v2010.yaml.gz", 197),
    "openai": Entry("openai.yaml.gz", 288),
    "discord": Entry("discord.json.gz", 242),
    "qdrant": Entry("qdrant.json", 69),
    "polaris": Entry("polaris/polaris-catalog-service.yaml", 45),
    "digitalocean": Entry("digitalocean.tar.gz", 659),
    "github": Entry("@octokit/openapi/generated/api.github.com.json", 1234),
}


@functools.cache
def path(name: str) -> Path:
    """The entry file of a description in `OPENAPI`, unpacked once per run."""
    if name == "github":
        return NODE_MODULES / OPENAPI[name].file
    source = shared(f"corpus/openapi/{OPENAPI[name].file}")
    if source.suffix != ".gz":
        return source
    folder = Path(tempfile.mkdtemp(prefix="toolgate-corpus-"))
    atexit.register(shutil.rmtree, folder)
    if name == "digitalocean":
        with tarfile.open(source) as archive:
            archive.extractall(folder, filter="data")
        return folder / "specification/DigitalOcean-public.v2.yaml"
    unpacked = folder / source.stem
    unpacked.write_bytes(gzip.decompress(source.read_bytes()))
    return unpacked
