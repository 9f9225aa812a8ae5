#!/usr/bin/env python3
"""Installs the project's tools into .tools/.

    scripts/install.py GROUP...

Programs come from conda-forge or crates.io and are linked into .tools/bin. A group is installed
again only when its pinned versions change.
"""

import argparse
import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = ROOT / ".tools"
BIN = TOOLS / "bin"
RATTLER = "py-rattler==0.30.0"
FASTMCP = "fastmcp[code-mode]==4.2.12"


def run(*command: str | Path) -> None:
    path = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(command, check=True, stdout=sys.stderr, env={**os.environ, "PATH": path})


def install_once(name: str, pins: str, folder: Path, install: Callable[[], None]) -> None:
    """Fills `folder` afresh, unless an earlier run finished there with the same pins."""
    stamp = folder / ".installed"
    # Environments hold absolute paths, so one that has moved is stale too.
    wanted = f"{folder}\n{pins}"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing {name} into {folder.relative_to(ROOT)}", file=sys.stderr)
    shutil.rmtree(folder, ignore_errors=True)
    install()
    stamp.write_text(wanted)


def virtualenv(name: str, pins: str, *pip_arguments: str | Path) -> Path:
    folder = TOOLS / name
    python = folder / "bin/python"

    def install() -> None:
        run(sys.executable, "-m", "venv", folder)
        run(python, "-m", "pip", "install", "--quiet", *pip_arguments)

    install_once("Python packages", pins, folder, install)
    return python


def conda(name: str, packages: list[str], programs: list[str], found_in: str = "bin") -> None:
    prefix = TOOLS / "conda" / name

    def install() -> None:
        if shutil.which("micromamba"):
            channel = ["--override-channels", "--channel", "conda-forge"]
            run("micromamba", "create", "--yes", "--quiet", "--prefix", prefix, *channel, *packages)
        else:
            python = virtualenv("rattler", RATTLER, RATTLER)
            run(python, ROOT / "scripts/conda_create.py", prefix, *packages)

    install_once(" ".join(packages), " ".join(packages), prefix, install)
    for program in programs:
        link(prefix / found_in / program)


def crate(name: str, version: str, *flags: str) -> None:
    """Builds a program from crates.io."""
    root = TOOLS / "cargo" / name
    command = ["cargo", "install", "--locked", f"{name}@{version}", *flags]
    install_once(name, version, root, lambda: run(*command, "--root", root))
    link(root / "bin" / name)


def link(program: Path) -> None:
    (BIN / program.name).unlink(missing_ok=True)
    (BIN / program.name).symlink_to(program)


def on_machine(program: str) -> str | None:
    """The machine's own copy. Ours does not count, so that `conda` keeps it up to date."""
    folders = [folder for folder in os.get_exec_path() if Path(folder) != BIN]
    return shutil.which(program, path=os.pathsep.join(folders))


def build() -> None:
    """Rust, and the clang with which the sandbox compiles QuickJS to WebAssembly."""
    if not on_machine("cargo"):
        programs = ["cargo", "cargo-clippy", "cargo-fmt", "rustc", "rustdoc", "rustfmt"]
        conda("rust", ["rust=1.95.0"], programs)
    clang = on_machine("clang")
    targets = subprocess.check_output([clang, "--print-targets"], text=True) if clang else ""
    if "wasm32" not in targets and not os.environ.get("CLANG"):
        conda("clang", ["clang=19.1.7"], ["clang"])


def python() -> None:
    """pytest, the Python MCP client, ruff and mypy, in .tools/venv."""
    requirements = ROOT / "tests/requirements.txt"
    virtualenv("venv", requirements.read_text(), "--requirement", requirements)


def node() -> None:
    """Node.js and the packages of tests/package.json."""
    conda("node", ["nodejs=24.16.0"], ["node", "npm"])
    tests = ROOT / "tests"
    install_once(
        "npm packages",
        (tests / "package-lock.json").read_text(),
        tests / "node_modules",
        lambda: run(BIN / "npm", "ci", "--prefix", tests, "--loglevel=error"),
    )


def cluster() -> None:
    """A Kubernetes control plane, the programs that deploy to one, and Prometheus."""
    conda(
        "kubernetes",
        ["etcd=3.4.16", "kubernetes-server=1.34.3", "kubernetes-client=1.34.3"],
        ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"],
    )
    conda(
        "deploy",
        ["kubernetes-helm=4.2.0", "kustomize=5.8.1", "argocd-cli=3.4.3", "flux=2.8.8"],
        ["helm", "kustomize", "argocd", "flux"],
    )
    conda("prometheus", ["prometheus=2.34.0"], ["prometheus"])
    if not on_machine("promtool") and shutil.which("apt-get"):
        promtool()


def promtool() -> None:
    """conda-forge's Prometheus lacks it. The package is only unpacked, so no service starts."""
    folder = TOOLS / "promtool"

    def install() -> None:
        # Lists of its own are current, and need no root.
        state = folder / "apt"
        (state / "partial").mkdir(parents=True)
        own = ["--quiet", "-o", f"Dir::State::Lists={state}", "-o", f"Dir::Cache={state}"]
        run("apt-get", *own, "update")
        # Older releases have it in one package with the server.
        search = ["apt-cache", *own, "search", "--names-only", "^promtool$"]
        package = "promtool" if subprocess.check_output(search) else "prometheus"
        download = ["apt-get", *own, "download", package]
        subprocess.run(download, check=True, stdout=sys.stderr, cwd=folder)
        shutil.rmtree(state)
        run("dpkg-deb", "--extract", *folder.glob("*.deb"), folder)

    install_once("promtool", "from apt", folder, install)
    link(folder / "usr/bin/promtool")


def identity() -> None:
    """Valkey, and Chromium. conda-forge has no Chromium, so this one needs apt and root."""
    conda("valkey", ["valkey-server=9.1.0"], ["valkey-server", "valkey-cli"])
    if not shutil.which("chromium") and shutil.which("apt-get") and os.geteuid() == 0:
        run("apt-get", "update", "--quiet")
        run("apt-get", "install", "--yes", "--quiet", "--no-install-recommends", "chromium")


def lint() -> None:
    """The linters for shell scripts and GitHub workflows."""
    conda("lint", ["shellcheck=0.11.0", "actionlint=1.7.12"], ["shellcheck", "actionlint"])


def bench() -> None:
    """nginx and wrk."""
    if not on_machine("nginx"):
        conda("nginx", ["nginx=1.30.0"], ["nginx"], found_in="sbin")
    if not on_machine("wrk"):
        conda("wrk", ["wrk=4.2.0"], ["wrk"])


def valgrind() -> None:
    """valgrind, to see which functions run."""
    if not on_machine("valgrind"):
        conda("valgrind", ["valgrind=3.27.1"], ["valgrind"])


def peers() -> None:
    """The servers that toolgate is compared with. One takes minutes to build."""
    crate("rmcp-openapi-server", "0.32.1")
    virtualenv("fastmcp", FASTMCP, FASTMCP)


def fuzz() -> None:
    """cargo-fuzz."""
    crate("cargo-fuzz", "0.13.2", "--debug")


GROUPS = {
    group.__name__: group
    for group in (build, python, node, cluster, identity, lint, bench, valgrind, peers, fuzz)
}


@contextmanager
def only_installer() -> Iterator[None]:
    """Makes parallel runs, such as those of `make -j`, take turns."""
    BIN.mkdir(parents=True, exist_ok=True)
    with (TOOLS / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name:8} {group.__doc__}" for name, group in GROUPS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("groups", nargs="+", choices=GROUPS)
    groups = parser.parse_args().groups
    with only_installer():
        for name in groups:
            try:
                GROUPS[name]()
            except subprocess.CalledProcessError as error:
                sys.exit(f"Could not install the {name} tools: {error.cmd[0]} failed, see above.")


if __name__ == "__main__":
    main()
