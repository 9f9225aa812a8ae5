"""Runs fuzz targets, each for a while. Run it with `make fuzz`, or `make fuzz ARGS=script`."""

import argparse
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

FUZZ = Path(__file__).resolve().parent
TARGETS = sorted(path.stem for path in FUZZ.glob("targets/*.rs"))
MOST_BYTES = 4096


def build() -> Path:
    """Gives the folder of the binaries."""
    # Starting from the product's lock file keeps every dependency at the version that ships.
    (FUZZ / "Cargo.lock").write_bytes((FUZZ.parent / "Cargo.lock").read_bytes())
    flags = ["--dev", "--sanitizer=none", f"--target-dir={FUZZ / 'target'}"]
    subprocess.run(["cargo", "fuzz", "build", *flags], cwd=FUZZ.parent, check=True)
    return next(FUZZ.glob("target/*/debug"))


def sow(target: str) -> Path:
    """Adds the seeds to the inputs that earlier runs kept. Blank lines part those of a `.list`."""
    corpus = FUZZ / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    for file in (FUZZ / "seeds" / target).iterdir():
        content = file.read_bytes()
        seeds = content.split(b"\n\n") if file.suffix == ".list" else [content]
        for number, seed in enumerate(seeds):
            (corpus / f"{file.stem}-{number}").write_bytes(seed)
    return corpus


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def fuzz(binary: Path, seconds: float) -> bool:
    """Says whether nothing was found. libFuzzer's own limit would count time spent waiting."""
    target = binary.name
    findings = FUZZ / "artifacts" / target
    findings.mkdir(parents=True, exist_ok=True)
    own = FUZZ / f"dictionaries/{target}.dict"
    dictionary = own if own.exists() else own.with_stem("json")
    flags = [f"-dict={dictionary}", f"-max_len={MOST_BYTES}", f"-artifact_prefix={findings}/"]
    flags += ["-timeout=120", "-print_final_stats=1"]
    log, used = findings / "log", 0.0
    with (
        log.open("wb") as output,
        subprocess.Popen([binary, sow(target), *flags], stderr=output) as process,
    ):
        while process.poll() is None:
            if (used := cpu_seconds(process.pid)) >= seconds:
                process.send_signal(signal.SIGUSR1)
            time.sleep(1)

    printed = log.read_text(errors="replace")
    if process.returncode:
        ending = re.split(r"\n#\d+\t.*", printed)[-1]
        print(f"{target}: FAILED after {used:.0f} CPU seconds{ending}", flush=True)
        return False
    runs = int(re.findall(r"number_of_executed_units: (\d+)", printed)[-1])
    edges = int(max(re.findall(r"cov: (\d+)", printed), key=int, default=0))
    print(f"{target}: {runs:,} runs in {used:.0f} CPU seconds, {edges:,} edges", flush=True)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(prog="make fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(TARGETS)}; by default, all")
    parser.add_argument("--seconds", type=float, default=300, help="CPU time for each")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"no target is called {min(unknown)}; there are {', '.join(TARGETS)}")
    binaries = build()
    passed = [fuzz(binaries / target, arguments.seconds) for target in arguments.targets or TARGETS]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
